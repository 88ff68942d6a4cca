"""What the adapter changes in TensorFlow for training."""
