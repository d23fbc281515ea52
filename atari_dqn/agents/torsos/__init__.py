"""Torsos: the layers between an observation and the dense layers. `config/parts.py` lists them.

Each module has `build(observations, builder)`, which returns the features. One that can learn faster than
its Keras layers do also has `fast_view(network)`.
"""
