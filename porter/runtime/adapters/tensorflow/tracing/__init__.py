"""Makes the trace of a TensorFlow step, from a graph's ops and from eager ones alike.

`scopes` and `backward` mark the ops as the script makes them. `graphs` and `eager` put them into a
`log`, as `nodes` that can run again, and `calls` groups those into a trace.
"""
