"""The head of DDPG's actor: a continuous action, which stands where other heads have their Q-values."""

from typing import Any

import numpy as np
from keras import layers

from atari_dqn.agents.builder import Builder
from atari_dqn.agents.heads import Head, Outputs


class Actor(Head):
    def outputs(self, x: Any, builder: Builder) -> Outputs:
        features, spaces = builder.dense_layers(x), builder.spaces
        low, high = np.array(spaces.action_low), np.array(spaces.action_high)
        unit = builder.output("unit_action", spaces.outputs, features, "tanh")
        return Outputs(features, unit, rescaled(unit, (high - low) / 2, (high + low) / 2, "action", builder))


def rescaled(x: Any, scale: np.ndarray, offset: np.ndarray, name: str, builder: Builder) -> Any:
    return builder.layer(name, layers.Rescaling, scale.tolist(), offset.tolist())(x)
