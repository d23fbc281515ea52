"""Games and Gymnasium environments, played one step at a time. Never imports TensorFlow."""
