"""Questions about the ops of a TensorFlow graph. None of them adds an op."""
