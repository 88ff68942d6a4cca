"""The adapter's native part, which Python closes when it exits."""

import atexit

from ... import _graphs


@atexit.register
def npu_close():
    _graphs.is_closed = True
