"""What the linter knows about each framework."""
