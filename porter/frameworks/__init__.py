"""What the linter knows about each framework. Each folder defines one subclass of `Framework`."""
