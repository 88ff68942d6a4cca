"""What the adapters for Keras, sessions and tapes share."""
