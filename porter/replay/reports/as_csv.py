"""A replay as CSV, with a row for each tensor."""

from porter.compare.reports.as_csv import Columns, table
from porter.replay.results import Replay

_COLUMNS: Columns = (
    (None, ("name", "tensor", "step", "rank", "kind", "op", "status", "fault")),
    (None, ("error", "allowance", "score", "precision", "shape", "dtype", "pattern", "reason")),
    ("source", ("file", "line")),
)


def render(replay: Replay) -> str:
    return table(replay.tensors, _COLUMNS)
