"""Tells which steps of a recording have the trace that `porter replay` needs."""

import json
import math
from collections.abc import Iterable
from typing import NamedTuple

from porter.dumps.manifest import Manifest
from porter.errors import PorterError

TRACE_FILE = "trace.json"
TRACE_ARRAYS = "trace.bin"
"""The arrays that the step's dumps do not hold."""

_LARGEST_STUB = 1 << 16
"""A longer file is a whole trace."""


class TraceState(NamedTuple):
    """With neither field, the step has a whole trace."""

    unavailable: str | None = None
    """Why the step cannot be replayed."""
    within: int | None = None
    """The rank whose trace holds this one's too, because one process ran both."""


def trace_state(manifest: Manifest, step: int) -> TraceState | None:
    """None if the step was not traced."""
    path = manifest.folder / f"step_{step}" / TRACE_FILE
    try:
        if path.stat().st_size > _LARGEST_STUB:
            return TraceState()
        fields = json.loads(path.read_bytes())
    except (FileNotFoundError, NotADirectoryError):
        return None
    except OSError as error:
        return TraceState(f"cannot read {path}: {error.strerror}")
    except (ValueError, RecursionError) as error:
        return TraceState(f"{path} is damaged: {error}")
    match fields:
        case {"unavailable": str(why)}:
            return TraceState(why)
        case {"within": int(rank)}:
            return TraceState(within=rank)
        case dict():
            return TraceState()
    return TraceState(f"{path} is damaged: it holds no object")


def is_replayable(manifests: Iterable[Manifest]) -> bool:
    return any(trace_state(it, step) == TraceState() for it in manifests for step in it.steps)


def check_trace(manifest: Manifest, step: int) -> None:
    """A whole trace can be read, and each array that it refers to is there at its full length."""
    import numpy as np

    path = manifest.folder / f"step_{step}" / TRACE_FILE
    ends: dict[str, int] = {}
    try:
        for file, offset, dtype, shape in filter(None, json.loads(path.read_bytes())["arrays"]):
            end = (offset or 0) + np.dtype(dtype).itemsize * math.prod(shape)
            ends[file] = max(end, ends.get(file, 0))
        for file, end in ends.items():
            if (manifest.folder / file).stat().st_size < end:
                raise PorterError(f"the recording is incomplete: {manifest.folder / file} is cut")
    except OSError as error:
        raise PorterError(
            f"the recording is incomplete: {error.filename}: {error.strerror}"
        ) from error
    except (ValueError, TypeError, LookupError, RecursionError) as error:
        raise PorterError(f"{path} is damaged: {error}") from error
