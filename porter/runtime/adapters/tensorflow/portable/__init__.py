"""Portable mode for TensorFlow below Keras. Importing this imports no framework.

`weights` and `eager` draw on the host, `noise` turns dropout and augmentation off, `rates` records
what would have been dropped, `data` and `queues` fix the order, and `live` lists every random op
that runs all the same.
"""

from __future__ import annotations

from typing import Any

from .... import recording
from ...tf_session import api_calls
from . import data, eager, live, noise, queues, rates, weights

__all__ = ["install"]


def install(tf: Any) -> None:
    # `weights` comes after `live`, which then sees its feeds.
    for part in (live, weights, eager, noise, rates, data, queues):
        part.install(tf)
    if not recording.current().settings.all_ops:
        api_calls.track(tf)
