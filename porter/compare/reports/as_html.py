"""A comparison as one web page that needs nothing else."""

import os

from porter.compare.reports import curve_charts, summary
from porter.compare.reports.web_page import render_page
from porter.compare.reports.wording import label, nearby, printable
from porter.compare.results import METRIC_NAMES, Comparison, TensorFile, TensorResult

_STATUSES = {"fail": "Fail", "pass": "Match", "negligible": "Noise", "unpaired": "Unpaired"}


def render(comparison: Comparison) -> str:
    tensors = comparison.tensors
    folders = _folder([t.reference for t in tensors]), _folder([t.candidate for t in tensors])
    positions = {id(tensor): at for at, tensor in enumerate(tensors)}
    return render_page(
        __package__,
        "comparison",
        [_row(tensor, folders) for tensor in tensors],
        _STATUSES,
        marks={
            "first": positions.get(id(comparison.first_divergence)),
            "explained": [positions[id(it)] for it in summary.explained(comparison)],
            "rounding": positions.get(id(comparison.first_rounding)),
        },
        verdict=comparison.verdict,
        headline=summary.headline(comparison).partition(": ")[2],
        folders=[nearby(folder).rstrip(os.sep) or "." for folder in folders],
        charts=list(curve_charts.charts(comparison)),
        frame=curve_charts,
        failures=[
            {
                "heading": summary.heading(failure),
                "name": label(failure),
                "context": summary.context(failure, comparison),
                "lines": list(summary.explanation(failure, comparison)),
            }
            for failure in summary.explained(comparison)
        ],
        remarks=[
            *summary.remarks(comparison),
            *(f"Warning: {warning}" for warning in comparison.warnings),
        ],
    )


def _folder(side: list[TensorFile | None]) -> str:
    """What the paths of one side share, up to a separator. The page says it only once."""
    shared = os.path.commonprefix([file.path for file in side if file])  # noqa: RUF071
    return shared[: shared.rfind(os.sep) + 1]


def _row(tensor: TensorResult, folders: tuple[str, str]) -> dict[str, object]:
    return {
        "name": label(tensor),
        "step": tensor.step,
        "rank": tensor.rank,
        "role": tensor.role,
        "status": tensor.status,
        "reason": tensor.reason,
        "cause": tensor.cause,
        "origin": tensor.origin,
        "update_error": tensor.update_error,
        "note": tensor.note,
        "tolerance": tensor.tolerance,
        "inputs": ", ".join(tensor.inputs),
        "source": tensor.source,
        "reference": _file(tensor.reference, folders[0]),
        "candidate": _file(tensor.candidate, folders[1]),
        **{name: getattr(tensor.metrics, name, None) for name in METRIC_NAMES},
    }


def _file(file: TensorFile | None, folder: str) -> list[str] | None:
    if file is None:
        return None
    layout = "unreadable" if file.shape is None else f"{file.dtype} {list(file.shape)}"
    return [printable(layout), printable(file.path.removeprefix(folder))]
