"""Brings the manifest of an earlier format version to the current one, in memory."""

from typing import Any


def from_version_1(fields: dict[str, Any]) -> dict[str, Any]:
    """Version 1 holds the index itself, under `tensors`, and may not say why the run ended."""
    if fields.get("stopped") is None:
        last = max(fields.get("requested_steps") or (), default=None)
        ran_to_last = last is not None and fields.get("steps_run") == last + 1
        fields = {**fields, "stopped": ran_to_last and not fields.get("full")}
    return fields
