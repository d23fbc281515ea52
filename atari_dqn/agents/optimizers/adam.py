"""Adam (Kingma and Ba, 2015) on TensorFlow's fused kernel.

Keras's Adam does the same arithmetic in a dozen passes over each variable, which on a CPU takes as
long as the backward pass.
"""

import tensorflow as tf

from atari_dqn.agents.optimizers import Optimizer

BETA_1, BETA_2 = 0.9, 0.999


class Adam(Optimizer):
    def __init__(self, weights: dict[str, tf.Variable], epsilon: float) -> None:
        self._weights, self._epsilon, self.hooks = weights, epsilon, {}
        self.iterations = tf.Variable(0, dtype=tf.int64)
        self.variables = {"iterations": self.iterations} | {
            f"{moment}/{name}": tf.Variable(tf.zeros(weight.shape))
            for moment in ("mean", "square")
            for name, weight in weights.items()
        }

    def apply(self, gradients: list[tf.Tensor], learning_rate: tf.Tensor) -> None:
        iterations = tf.cast(self.iterations.assign_add(1), tf.float32)
        beta1_power, beta2_power = BETA_1**iterations, BETA_2**iterations
        for (name, weight), gradient in zip(self._weights.items(), gradients, strict=True):
            tf.raw_ops.ResourceApplyAdam(
                var=weight.handle,
                m=self.variables[f"mean/{name}"].handle,
                v=self.variables[f"square/{name}"].handle,
                beta1_power=beta1_power,
                beta2_power=beta2_power,
                lr=learning_rate,
                beta1=BETA_1,
                beta2=BETA_2,
                epsilon=self._epsilon,
                grad=gradient,
            )
