"""The convolutions of Mnih et al. (2015)."""

from typing import Any

from keras import layers

from atari_dqn.agents.builder import Builder


def build(observations: Any, builder: Builder) -> Any:
    x = builder.normalized(builder.layer("scale", layers.Rescaling, 1 / 255)(observations))
    x = builder.convolution("conv1", filters=32, size=8, stride=4)(x)
    x = builder.convolution("conv2", filters=64, size=4, stride=2)(x)
    return builder.convolution("conv3", filters=64, size=3, stride=1)(x)
