"""The kinds of report. Some are tapped, and the others divide or explain the steps."""

BEGIN, BATCH, RESULT, END = "begin", "batch", "result", "end"  # of a train cell
GRAD, GRAD_BATCH, LOSS = "grad", "grad batch", "loss"  # of a gradient function
AUXILIARY, RAW_GRADIENT = "auxiliary", "raw gradient"  # of a gradient function too
UNSCALED, SCALE, FINITE = "unscaled", "scale", "finite"  # of a loss scaler
GRADIENT, UPDATE = "gradient", "update"  # of an optimizer
CALL_BATCH, CALL_RESULT = "call batch", "call result"  # of the script's outermost call
MANUAL_GRADIENT = "manual gradient"  # of a gradient function whose weights have no optimizer
OUTPUT, SEQUENCE, PROBE = "output", "sequence", "probe"

SIGNALS = (BEGIN, GRAD, UPDATE, END)
"""These divide the steps, and carry no value."""
