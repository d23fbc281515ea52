"""The head of DQN: one Q-value for each action."""

from typing import Any

from keras import layers

from atari_dqn.agents.builder import Builder
from atari_dqn.agents.heads import Head, Outputs
from atari_dqn.agents.losses import huber, td_targets


class Scalar(Head):
    def outputs(self, x: Any, builder: Builder) -> Outputs:
        features, actions = builder.dense_layers(x), builder.spaces.outputs
        q = builder.output("advantages" if self.settings.dueling else "q_values", actions, features)
        if self.settings.dueling:  # Q = V + A - mean(A)
            column = builder.layer("advantage_column", layers.Reshape, (actions, 1))(q)
            mean = builder.layer("mean_advantage", layers.GlobalAveragePooling1D)(column)
            baseline = builder.layer("baseline", layers.Subtract)(
                [builder.output("value", 1, features), mean]
            )
            q = builder.layer("q_values", layers.Add)([q, baseline])
        return Outputs(features, q, q)

    def loss(self, predicted: Any, returns: Any, discounts: Any, following: Any, key: Any) -> tuple[Any, Any]:
        td_errors = td_targets(returns, discounts, following) - predicted
        td_errors.shape.assert_has_rank(1)
        return huber(td_errors), td_errors
