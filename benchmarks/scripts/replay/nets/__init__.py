"""The nets, one to a module. Each has `batch(rng, size)`, and `build` or `make_step`.

A comment `# fault: KIND...` lists the faults that can be planted in its line, which is the line
that a replay must name. The script plants those that the line quotes, and the device the others.
"""
