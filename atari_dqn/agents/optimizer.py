"""Adam (Kingma and Ba, 2015) on TensorFlow's fused kernel.

Keras's Adam does the same arithmetic in a dozen passes over each variable, which on a CPU takes as
long as the backward pass.
"""

import keras
import tensorflow as tf

BETA_1, BETA_2 = 0.9, 0.999


class Adam:
    def __init__(self, weights: list[keras.Variable], epsilon: float, max_grad_norm: float) -> None:
        self._weights, self._epsilon, self._max_grad_norm = weights, epsilon, max_grad_norm
        self._iterations = tf.Variable(0, dtype=tf.int64)
        self._means = [tf.Variable(tf.zeros(weight.shape)) for weight in weights]
        self._squares = [tf.Variable(tf.zeros(weight.shape)) for weight in weights]
        self.variables = [self._iterations, *self._means, *self._squares]

    def apply(self, gradients: list[tf.Tensor], learning_rate: tf.Tensor) -> None:
        if self._max_grad_norm:
            gradients, _ = tf.clip_by_global_norm(gradients, self._max_grad_norm)
        iterations = tf.cast(self._iterations.assign_add(1), tf.float32)
        beta1_power, beta2_power = BETA_1**iterations, BETA_2**iterations
        for weight, mean, square, gradient in zip(
            self._weights, self._means, self._squares, gradients, strict=True
        ):
            tf.raw_ops.ResourceApplyAdam(
                var=weight.value.handle,
                m=mean.handle,
                v=square.handle,
                beta1_power=beta1_power,
                beta2_power=beta2_power,
                lr=learning_rate,
                beta1=BETA_1,
                beta2=BETA_2,
                epsilon=self._epsilon,
                grad=gradient,
            )
