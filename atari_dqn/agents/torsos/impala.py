"""The fifteen convolutions of IMPALA (Espeholt et al., 2018). They need a GPU to be practical."""

from typing import Any

from keras import layers

from atari_dqn.agents.builder import Builder


def build(observations: Any, builder: Builder) -> Any:
    x = builder.layer("scale", layers.Rescaling, 1 / 255)(observations)
    x = builder.normalized(x, alike=True)
    for stage, filters in enumerate((16, 32, 32), 1):
        x = builder.convolution(f"conv{stage}", filters, size=3, stride=1, padding="same", relu=False)(x)
        x = builder.layer(f"pool{stage}", layers.MaxPooling2D, 3, 2, "same")(x)
        for block in "ab":
            x = residual_block(x, builder, f"block{stage}{block}", filters)
    return builder.layer("features", layers.ReLU)(x)


def residual_block(x: Any, builder: Builder, name: str, filters: int) -> Any:
    """Corrects its input instead of replacing it, so that gradients reach the first layers undiminished."""
    change = builder.layer(f"{name}_relu", layers.ReLU)(x)
    for number, relu in (1, True), (2, False):
        change = builder.convolution(f"{name}_conv{number}", filters, 3, 1, "same", relu)(change)
    # The sign is free, as the weights start symmetric about 0. TensorFlow would try to fuse an addition with
    # the convolution before it, fail on two in a row, and print an error.
    return builder.layer(name, layers.Subtract)([x, change])
