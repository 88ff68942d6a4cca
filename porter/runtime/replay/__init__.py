"""Computes each part of a recorded step again, from the inputs that it really had.

The recording and the replay both make a `trace` of the step, and `storage` holds the recorded one.
`pairing` finds the calls that both have, and `links` their tensors. `checks` cuts the step at those
tensors, `judge` decides on each piece, and `results` names the lines. `replayer` runs all this.
"""
