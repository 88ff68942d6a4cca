"""Reads the file that the runtime writes for each step and rank that it has replayed."""

import json
import os
from collections.abc import Mapping, Sequence
from functools import lru_cache
from pathlib import Path
from typing import Any, NamedTuple, get_args

from porter.dumps.model import Op, Source
from porter.errors import PorterError
from porter.replay.job import RESULTS
from porter.replay.plan import Plan
from porter.replay.results import CallCount, Kind, Layer, ReplayedTensor, Status

_KINDS, _STATUSES = get_args(Kind), get_args(Status)


class StepResult(NamedTuple):
    step: int
    rank: int
    unavailable: str | None
    """Why the step could not be replayed at all."""
    precision: Mapping[str, str]
    notes: Sequence[str]
    coverage: Mapping[Kind, CallCount]
    tensors: Sequence[ReplayedTensor]


def read_results(folder: Path, plan: Plan) -> list[StepResult]:
    """The results in a run's dump folder, by step and then by rank."""
    results = [_read(path, plan) for path in folder.glob(f"{RESULTS}/rank_*.step_*.json")]
    return sorted(results, key=lambda result: (result.step, result.rank))


def _read(path: Path, plan: Plan) -> StepResult:
    try:
        fields = json.loads(path.read_bytes())
        step, rank = int(fields["step"]), int(fields["rank"])
        projects = {True: plan.manifests[rank].project, False: fields.get("project") or ""}
        return StepResult(
            step,
            rank,
            unavailable=fields.get("unavailable"),
            precision=dict(fields.get("precision") or {}),
            notes=tuple(fields.get("notes") or ()),
            coverage={
                kind: CallCount(checked=int(checked), total=int(total))
                for kind, (checked, total) in (fields.get("coverage") or {}).items()
            },
            tensors=[_tensor(entry, step, rank, projects) for entry in fields.get("tensors") or ()],
        )
    except (ValueError, TypeError, LookupError, AttributeError) as error:
        raise PorterError(f"the result {path} is damaged: {error!r}") from error


def _tensor(entry: Any, step: int, rank: int, projects: Mapping[bool, str]) -> ReplayedTensor:
    """`projects` has the folder of the recorded script's files, and that of the trusted one's."""
    if entry["kind"] not in _KINDS or entry["status"] not in _STATUSES:
        raise ValueError(f"unknown kind or status: {entry['kind']}, {entry['status']}")

    def locate(holder: Any) -> Source | None:
        line, is_recorded = holder.get("source"), holder.get("recorded", entry.get("recorded"))
        return _source(projects[bool(is_recorded)], line["file"], line["line"]) if line else None

    layer, shape, reproducer = entry.get("layer"), entry.get("shape"), entry.get("reproducer")
    return ReplayedTensor(
        name=entry["name"],
        tensor=entry["tensor"],
        step=step,
        rank=entry.get("rank", rank),
        kind=entry["kind"],
        op=entry.get("op"),
        source=locate(entry),
        stack=tuple(filter(None, (locate({"source": it}) for it in entry.get("stack") or ()))),
        lines=tuple(Op(op=it["op"], source=locate(it)) for it in entry.get("lines") or ()),
        layer=Layer(name=layer["name"], source=locate(layer)) if layer else None,
        status=entry["status"],
        fault=entry.get("fault"),
        error=entry.get("error"),
        allowance=entry.get("allowance"),
        score=entry.get("score"),
        precision=entry.get("precision"),
        shape=None if shape is None else tuple(shape),
        dtype=entry.get("dtype"),
        pattern=entry.get("pattern"),
        reason=entry.get("reason"),
        reproducer=Path(reproducer) if reproducer else None,
    )


@lru_cache(maxsize=4096)
def _source(project: str, file: str, line: int) -> Source:
    return Source(file=os.path.join(project, file), line=line)
