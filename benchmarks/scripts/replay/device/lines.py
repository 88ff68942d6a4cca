"""Finds the line of a net that is running, or that created an object. It uses nothing of porter."""

import functools
import os
import sys

from . import BY_LINE

_NETS = os.path.join(os.path.dirname(os.path.dirname(os.path.abspath(__file__))), "nets")
_created = {}


def frames():
    frame = sys._getframe()
    while frame:
        yield frame
        frame = frame.f_back


def line_in_net(frame):
    file, line = frame.f_code.co_filename, frame.f_lineno
    if frame.f_globals.get("__name__", "").startswith("nets.") and not file.startswith(_NETS):
        # AutoGraph has generated this code.
        calls = (it for it in frames() if it.f_code.co_name == "converted_call")
        maps = (getattr(it.f_locals.get("converted_f"), "ag_source_map", {}) for it in calls)
        return next((lines[file, line].loc.lineno for lines in maps if (file, line) in lines), None)
    return line if file.startswith(_NETS) else None


def note_instances(cls):
    """Remember the instances that a faulty line creates."""
    create = cls.__new__

    def __new__(kind, *args, **kwargs):
        instance = create(kind) if create is object.__new__ else create(kind, *args, **kwargs)
        line = next(filter(None, map(line_in_net, frames())), None)
        if line in BY_LINE:
            _created[id(instance)] = instance, line
        return instance

    cls.__new__ = staticmethod(__new__)


def line_of(instance):
    return _created.get(id(instance), (None, None))[1]


@functools.lru_cache(maxsize=None)
def announce(line):
    """The benchmark looks for this, so that it scores no fault that was never computed."""
    print(f"MISCOMPUTED {BY_LINE[line]}:{line}", flush=True)
