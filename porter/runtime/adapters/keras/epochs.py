"""The epochs of `fit`, and the number of steps that it plans."""

from __future__ import annotations

import math
from typing import Any, Callable

from ... import recording
from ...patching import patch
from . import models


def follow(callback_list: Any) -> None:
    patch(callback_list, "on_epoch_begin", _begin)


def _begin(begin: Callable[..., Any], callbacks: Any, epoch: int, *args: Any, **kwargs: Any) -> Any:
    if getattr(callbacks, "model", None) in models.watched:
        course, given = recording.current().course, getattr(callbacks, "params", None) or {}
        course.begin_epoch()
        steps = given.get("steps")
        if not steps and given.get("samples") and given.get("batch_size"):
            steps = math.ceil(given["samples"] / given["batch_size"])
        if steps and steps > 0 and given.get("epochs"):
            course.plan((given["epochs"] - epoch) * steps)
    return begin(callbacks, epoch, *args, **kwargs)
