"""Torsos: the layers between an observation and the dense layers. `config/parts.py` lists them.

Each module has `build(x, builder)`, which returns a feature map. One that wants its frames prepared outside
TensorFlow also has `SHORTCUTS`, which holds the network's `prepare` and `arithmetic`.
"""
