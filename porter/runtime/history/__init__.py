"""The history of a run: a few numbers for each of its steps.

An adapter taps a step as it would for a dump. `statistics` reduces each tensor, on the device if
the adapter has a way, and `writer` makes a row of the results.
"""
