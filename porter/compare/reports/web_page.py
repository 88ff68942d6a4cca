"""Assembles a page with a plot and a table of tensors, from the parts in `page/`."""

import base64
import hashlib
import json
import math
from collections import Counter
from collections.abc import Mapping, Sequence
from importlib.resources import files
from typing import Any

import jinja2

from porter.compare.reports.excerpts import read_excerpts
from porter.compare.reports.wording import location, printable
from porter.dumps.model import Source

Row = Mapping[str, Any]
"""What the script knows of a tensor. It has at least `name`, `step`, `rank`, `status`, `source`."""


def render_page(
    package: str,
    view: str,
    rows: Sequence[Row],
    statuses: Mapping[str, str],
    marks: Mapping[str, object],
    **context: object,
) -> str:
    """Fill the template `page/{view}.html` of `package`, whose script is `page/{view}.js`.

    `statuses` has the word for each status, and `marks` the positions of the rows that stand out.
    """
    shared = (_part(__package__, name) for name in ("plot.js", "table.js", "page.js"))
    script = "".join([_part(__package__, "data.js"), _part(package, f"{view}.js"), *shared])
    environment = jinja2.Environment(
        loader=jinja2.FunctionLoader(lambda name: _part(__package__, name)),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters["text"] = printable
    counts = Counter(row["status"] for row in rows)
    return environment.from_string(_part(package, f"{view}.html")).render(
        context,
        statuses=[(key, word, counts[key]) for key, word in statuses.items() if counts[key]],
        total=len(rows),
        data=_data(rows, marks),
        style=_part(__package__, "page.css"),
        script=script,
        script_hash=base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
    )


def _part(package: str, name: str) -> str:
    return (files(package) / "page" / name).read_text(encoding="utf-8")


def _data(rows: Sequence[Row], marks: Mapping[str, object]) -> str:
    """JSON for a script element, with each key and each source said once."""
    excerpts = read_excerpts(row["source"] for row in rows if row["source"])
    numbers = {source: number for number, source in enumerate(excerpts)}
    data = {
        "keys": list(rows[0]) if rows else [],
        "rows": [[_shown(value, numbers) for value in row.values()] for row in rows],
        **marks,
        "sources": [
            {"place": printable(location(source)), "line": source.line, "excerpt": excerpt}
            for source, excerpt in excerpts.items()
        ],
    }
    text = json.dumps(data, separators=(",", ":"), allow_nan=False, ensure_ascii=False)
    return text.replace("<", "\\u003c")  # So that no name can end the element.


def _shown(value: object, sources: Mapping[Source, int]) -> object:
    if isinstance(value, float):
        return float(f"{value:.8g}") if math.isfinite(value) else {"number": json.dumps(value)}
    if isinstance(value, Source):
        return sources[value]
    return printable(value) if isinstance(value, str) else value
