"""A replay as one web page that needs nothing else."""

from collections.abc import Sequence

from porter.compare.reports.web_page import Row, render_page
from porter.compare.reports.wording import location, nearby
from porter.replay.reports import summary
from porter.replay.reports.wording import callers, explanation, label, name_op
from porter.replay.results import Fault, Replay, ReplayedTensor

_STATUSES = {
    "fail": "Wrong",
    "inherited": "Same fault",
    "unpinned": "Not checked",
    "skipped": "Not judged",
    "pass": "Right",
}


def render(replay: Replay) -> str:
    lines = summary.by_line(replay)
    faults = [fault.index for fault in replay.faults]
    return render_page(
        __package__,
        "replay",
        [_row(tensor) for tensor in replay.tensors],
        _STATUSES,
        marks={
            "first": next(iter(faults), None),
            "faults": faults,
            "explained": [group[0].index for group in lines],
        },
        verdict=replay.verdict,
        headline=summary.headline(replay),
        recording=nearby(str(replay.recording)),
        scope=" ".join(summary.scope(replay)),
        lines=[_line(group, replay) for group in lines],
        remarks=[*summary.remarks(replay), *(f"Warning: {it}" for it in replay.warnings)],
    )


def _line(faults: Sequence[Fault], replay: Replay) -> dict[str, object]:
    source = faults[0].source
    shown, rest = summary.shortened(faults)
    return {
        "heading": summary.heading(faults) + (f" at {location(source)}" if source else ""),
        "faults": [
            {
                "name": fault.name,
                "context": summary.context(fault, replay),
                "text": " ".join(explanation(fault, fault.detail)),
                "stack": callers(fault),
                "reproducer": fault.reproducer and nearby(str(fault.reproducer)),
            }
            for fault in shown
        ],
        "rest": rest,
    }


def _row(tensor: ReplayedTensor) -> Row:
    is_wrong = tensor.status in ("fail", "inherited")
    return {
        "name": label(tensor),
        "step": tensor.step,
        "rank": tensor.rank,
        "role": tensor.kind,
        "op": tensor.op,
        "status": tensor.status,
        "reason": " ".join(explanation(tensor, tensor.reason)) if is_wrong else tensor.reason,
        "fault": tensor.fault,
        "error": tensor.error,
        "tolerance": tensor.allowance,
        "score": tensor.score,
        "precision": tensor.precision,
        "type": None if tensor.shape is None else f"{tensor.dtype} {list(tensor.shape)}",
        "layer": tensor.layer and tensor.layer.name,
        "source": tensor.source,
        "stack": callers(tensor),
        "lines": ", ".join(map(name_op, tensor.lines)) or None,
    }
