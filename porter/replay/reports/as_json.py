"""A replay as JSON, with the field names of the result types."""

from porter.compare.reports.as_json import document
from porter.replay.results import Replay

VERSION = 1


def render(replay: Replay) -> str:
    head = {"version": VERSION, "verdict": replay.verdict, **vars(replay)}
    del head["faults"], head["tensors"]
    return document(head, faults=replay.faults, tensors=replay.tensors)
