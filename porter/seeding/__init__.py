"""The edits that give a program seeds, and keep varying what varied without them."""
