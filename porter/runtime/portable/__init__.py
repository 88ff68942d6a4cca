"""What the portable modes of all frameworks share: values and orders drawn on the host."""
