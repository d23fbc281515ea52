"""The fifteen convolutions of IMPALA (Espeholt et al., 2018). They need a GPU to be practical."""

from typing import Any

from keras import layers

from atari_dqn.agents.builder import Builder
from atari_dqn.agents.torsos.residual import residual_block


def build(observations: Any, builder: Builder) -> Any:
    x = builder.layer("scale", layers.Rescaling, 1 / 255)(observations)
    x = builder.normalized(x, alike=True)
    for stage, filters in enumerate((16, 32, 32), 1):
        x = builder.convolution(f"conv{stage}", filters, size=3, stride=1, padding="same", relu=False)(x)
        x = builder.layer(f"pool{stage}", layers.MaxPooling2D, 3, 2, "same")(x)
        for block in "ab":
            x = residual_block(x, builder, f"block{stage}{block}", filters)
    return builder.layer("features", layers.ReLU)(x)
