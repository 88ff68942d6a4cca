"""The messages that say something about iteration offload.

The vendor's guide says to look for "Insert op success". That alone proves nothing, because the pass
that adds the global step logs the same words in every run.
"""

from __future__ import annotations

import re
from collections.abc import Iterator
from enum import Enum, auto

LOOP_PASS = "flow_ctrl_pass.cc"
LOOP_BUILT = "Insert op success"


class LogEvent(Enum):
    LOOP = auto()
    """The graph engine built a loop."""
    NO_LOOP = auto()
    """The graph engine compiled a graph without one, as it also does for initializers."""
    ONE_STEP = auto()
    """The adapter has `iterations_per_loop` at 1 for a session."""
    MANY_STEPS = auto()
    """The adapter has it above 1, which does not yet make a loop."""
    LOOP_REQUESTED = auto()
    """The adapter gave the graph engine a graph that has an `IterationOp`, with N above 1."""


# A search for a pattern that starts with a literal is many times faster than one for alternatives.
_MESSAGES = [
    re.compile(LOOP_BUILT.encode()),
    re.compile(rb"No need FlowCtrl"),
    re.compile(rb"iterations_per_loop is (\d{1,18})(?=\D)"),
    re.compile(rb"iteration_per_loop: (\d{1,18}), need iteration: ([01])"),
]
_FROM_LOOP_PASS = re.compile(rb"[\[/]%s:\d+\]" % re.escape(LOOP_PASS.encode()))


def messages(block: bytes) -> Iterator[re.Match[bytes]]:
    """What may be an event, in order."""
    found = (match for pattern in _MESSAGES for match in pattern.finditer(block))
    return iter(sorted(found, key=re.Match.start))


def event_of(message: re.Match[bytes], header: bytes, is_record: bool) -> LogEvent | None:
    """`header` is the text before the message. A line that is no record is the script's own."""
    is_from_loop_pass = bool(_FROM_LOOP_PASS.search(header))
    match message.groups():
        case () if message[0] == LOOP_BUILT.encode():
            return LogEvent.LOOP if is_from_loop_pass else None
        case ():
            return LogEvent.NO_LOOP if is_from_loop_pass else None
        case _ if not (is_record or b"[TF_ADAPTER]" in header):
            return None
        case (b"1", *_):
            return LogEvent.ONE_STEP
        case (_, b"1"):
            return LogEvent.LOOP_REQUESTED
    return LogEvent.MANY_STEPS
