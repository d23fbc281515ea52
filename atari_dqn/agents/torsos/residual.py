"""A residual block (He et al., 2016) corrects its input instead of replacing it.

So gradients reach the first layers undiminished, and one that corrects nothing can join a trained network.
"""

from typing import Any

from keras import layers

from atari_dqn.agents.builder import Builder


def residual_block(
    x: Any, builder: Builder, name: str, filters: int, inner: int = 0, joins: bool = False
) -> Any:
    """`inner` filters lie between its convolutions. If it `joins`, its last kernel starts at zero."""
    first_weights = {"kernel_initializer": "zeros"} if joins else {}
    change = builder.layer(f"{name}_relu", layers.ReLU)(x)
    change = builder.convolution(f"{name}_conv1", inner or filters, 3, 1, "same")(change)
    change = builder.convolution(f"{name}_conv2", filters, 3, 1, "same", relu=False, **first_weights)(change)
    # The sign is free, as the weights start symmetric about 0. TensorFlow would try to fuse an addition with
    # the convolution before it, fail on two in a row, and print an error.
    return builder.layer(name, layers.Subtract)([x, change])
