"""The traces that `porter replay` pairs: that of a recorded step, and that of the script's own.

`tracing` is told of each call of a cell, and hands it to the `tracer` of the step. When recording,
that is a `RecordingTracer`, which only copies tensors, from Python or through the `probes` of a
graph. When replaying, the script runs in PyNative mode (`eager_mode`), `following` sees each op,
and a `Tape` makes `nodes` of them.
"""
