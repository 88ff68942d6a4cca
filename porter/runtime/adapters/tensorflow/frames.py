"""What the frames of the stack tell about the code that is running."""

from __future__ import annotations

from types import FrameType


def layer_called_in(frame: FrameType) -> object:
    """The Keras layer whose `__call__` runs in this frame, or None."""
    owner = frame.f_locals.get("self") if frame.f_code.co_name == "__call__" else None
    return owner if hasattr(type(owner), "add_weight") else None
