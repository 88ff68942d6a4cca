"""Why a file cannot be used."""

from typing import Literal

Cause = Literal[
    "syntax-error", "python-2", "newer-syntax", "unreadable-file", "wrong-encoding", "too-complex"
]
"""Each is the name of the rule that reports it."""


class SourceError(Exception):
    """A fault in one file, which does not stop the others. Positions count characters from 1."""

    def __init__(self, cause: Cause, message: str, line: int = 1, column: int = 1) -> None:
        super().__init__(cause, message, line, column)
        self.cause = cause
        self.message = message
        self.line = line
        self.column = column


def describe(error: OSError) -> str:
    """The system's reason, to go in the middle of a sentence."""
    reason = error.strerror or str(error)
    return reason[:1].lower() + reason[1:]
