"""Dumps from a GradientTape loop, in which a step ends with each update by a hooked optimizer.

`taps` turns what the script does into `events`. `channel` carries those out of any graph to the
host, with the help of `functions`, and `steps` writes them under the names from `weights`.
"""

from __future__ import annotations

import functools
import importlib
from typing import Any

from ... import recording
from ...adapter import Adapter
from ...patching import when_imported
from .taps import Taps
from .weights import trace_variable_creation


@functools.lru_cache(maxsize=None)
def prepare() -> None:
    """From now on, note the line that creates each variable."""
    when_imported("tensorflow", trace_variable_creation)


def accepts(target: object) -> bool:
    return hasattr(type(target), "apply_gradients")


def watch(optimizer: Any) -> None:
    """Record the steps that the optimizer takes from now on."""
    taps = _taps()
    record = recording.current()
    if not taps.tf.executing_eagerly() and not taps.graph().building_function:
        record.fail("cannot dump an optimizer in a v1 graph: give the hook its train op instead")
    taps.watch(optimizer)


@functools.lru_cache(maxsize=None)
def _taps() -> Taps:
    return Taps(importlib.import_module("tensorflow"))


class TapeAdapter(Adapter):
    install = staticmethod(prepare)
    accepts = staticmethod(accepts)
    watch = staticmethod(watch)


ADAPTER = TapeAdapter()
