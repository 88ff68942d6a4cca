"""A comparison as one web page that needs nothing else. Its parts are in `page/`."""

import base64
import hashlib
import json
import math
import os
from collections import Counter
from importlib.resources import files

import jinja2

from porter.compare.reports import summary
from porter.compare.reports.excerpts import Excerpt, read_excerpts
from porter.compare.reports.wording import label, location, nearby, printable
from porter.compare.results import METRIC_NAMES, Comparison, TensorFile, TensorResult
from porter.dumps.model import Source

_SCRIPTS = ("data.js", "plot.js", "table.js", "page.js")
_STATUSES = {"fail": "Fail", "pass": "Match", "negligible": "Noise", "unpaired": "Unpaired"}


def render(comparison: Comparison) -> str:
    tensors = comparison.tensors
    excerpts = read_excerpts(tensor.source for tensor in tensors if tensor.source)
    folders = _folder([t.reference for t in tensors]), _folder([t.candidate for t in tensors])
    counts = Counter[str](tensor.status for tensor in tensors)
    script = "".join(map(_part, _SCRIPTS))
    environment = jinja2.Environment(
        autoescape=True, undefined=jinja2.StrictUndefined, trim_blocks=True, lstrip_blocks=True
    )
    environment.filters["text"] = printable
    return environment.from_string(_part("page.html")).render(
        verdict=comparison.verdict,
        headline=summary.headline(comparison).partition(": ")[2],
        folders=[nearby(folder).rstrip(os.sep) or "." for folder in folders],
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
        statuses=[(key, word, counts[key]) for key, word in _STATUSES.items() if counts[key]],
        total=len(tensors),
        data=_data(comparison, excerpts, folders),
        style=_part("page.css"),
        script=script,
        script_hash=base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
    )


def _part(name: str) -> str:
    return (files(__package__) / "page" / name).read_text(encoding="utf-8")


def _folder(side: list[TensorFile | None]) -> str:
    """What the paths of one side share, up to a separator. The page says it only once."""
    shared = os.path.commonprefix([file.path for file in side if file])  # noqa: RUF071
    return shared[: shared.rfind(os.sep) + 1]


def _data(
    comparison: Comparison, excerpts: dict[Source, Excerpt | None], folders: tuple[str, str]
) -> str:
    """JSON for a script element, with each key said once."""
    numbers = {source: number for number, source in enumerate(excerpts)}
    rows = [_row(tensor, numbers, folders) for tensor in comparison.tensors]
    positions = {id(tensor): at for at, tensor in enumerate(comparison.tensors)}
    data = {
        "keys": list(rows[0]) if rows else [],
        "rows": [list(row.values()) for row in rows],
        "first": positions.get(id(comparison.first_divergence)),
        "explained": [positions[id(it)] for it in summary.explained(comparison)],
        "rounding": positions.get(id(comparison.first_rounding)),
        "sources": [
            {"place": printable(location(source)), "line": source.line, "excerpt": excerpt}
            for source, excerpt in excerpts.items()
        ],
    }
    text = json.dumps(data, separators=(",", ":"), allow_nan=False, ensure_ascii=False)
    return text.replace("<", "\\u003c")  # So that no name can end the element.


def _row(
    tensor: TensorResult, sources: dict[Source, int], folders: tuple[str, str]
) -> dict[str, object]:
    row = {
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
        "source": sources[tensor.source] if tensor.source else None,
        "reference": _file(tensor.reference, folders[0]),
        "candidate": _file(tensor.candidate, folders[1]),
        **{name: getattr(tensor.metrics, name, None) for name in METRIC_NAMES},
    }
    return {key: _shown(value) for key, value in row.items()}


def _file(file: TensorFile | None, folder: str) -> list[str] | None:
    if file is None:
        return None
    layout = "unreadable" if file.shape is None else f"{file.dtype} {list(file.shape)}"
    return [printable(layout), printable(file.path.removeprefix(folder))]


def _shown(value: object) -> object:
    if isinstance(value, float):
        return float(f"{value:.8g}") if math.isfinite(value) else {"number": json.dumps(value)}
    return printable(value) if isinstance(value, str) else value
