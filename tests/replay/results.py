"""Recordings with traces, and a command that answers as the runtime would, without a framework."""

import json
import sys
from pathlib import Path

from tests.dumps.writers import write_recording

ANSWERING = """\
import json, os, sys
from pathlib import Path

answer, folder = json.loads(Path(sys.argv[1]).read_text()), Path(os.environ["PORTER_DUMP_DIR"])
for part in ("rank_0", "replayed"):
    (folder / part).mkdir()
(folder / "rank_0/manifest.json").write_text(json.dumps(answer["manifest"]))
for result in answer["results"]:
    result["notes"] += [f"{name}={os.environ.get(name)}" for name in answer["variables"]]
    for tensor in result["tensors"]:
        if tensor["status"] == "fail" and "PORTER_REPRODUCER" in os.environ:
            tensor["reproducer"] = os.path.join(os.environ["PORTER_REPRODUCER"], tensor["name"])
            os.makedirs(tensor["reproducer"], exist_ok=True)
            Path(tensor["reproducer"], "run.py").touch()
    name = "replayed/rank_{rank}.step_{step}.json".format(**result)
    (folder / name).write_text(json.dumps(result))
Path("checkpoint").write_text("overwritten")
sys.exit(answer["status"])
"""


def traced_recording(folder, steps=(0,), rank=0, trace=None, values=1.0, **manifest):
    write_recording(folder, {step: {"x": values} for step in steps}, rank, **manifest)
    for step in steps:
        add_trace(Path(folder, f"rank_{rank}", f"step_{step}"), trace)
    return Path(folder)


def add_trace(step_folder, trace=None):
    whole = {"calls": [], "arrays": [None, [f"{step_folder.name}/trace.bin", 64, "<f4", [2, 3]]]}
    (step_folder / "trace.json").write_text(json.dumps(trace or whole))
    (step_folder / "trace.bin").write_bytes(bytes(64 + 24))


def entry(name, status="pass", line=1, **fields):
    is_wrong = status in ("fail", "inherited")
    return {
        "name": name,
        "tensor": "output",
        "kind": "forward",
        "op": "Dense",
        "source": {"file": "train.py", "line": line},
        "stack": [],
        "recorded": False,
        "lines": [],
        "layer": None,
        "status": status,
        "fault": name if is_wrong else None,
        "error": 0.05 if is_wrong else 0.0004,
        "allowance": 0.002,
        "score": 25.0 if is_wrong else 0.2,
        "precision": "float16",
        "shape": [32, 64],
        "dtype": "float32",
        "pattern": "factor" if is_wrong else None,
        "reason": "0.95 times the right value" if is_wrong else None,
        "reproducer": None,
        **fields,
    }


def step_result(*tensors, step=0, rank=0, **fields):
    return {
        "rank": rank,
        "step": step,
        "project": str(Path.cwd()),
        "unavailable": None,
        "precision": {"MatMul": "float16", "Conv2D": "float16"},
        "notes": [],
        "coverage": {"forward": [3, 3], "gradient": [2, 3], "update": [1, 1]},
        "tensors": [{"rank": rank, **tensor} for tensor in tensors],
        **fields,
    }


def answering(*results, status=0, variables=()):
    """A command, in this folder, that leaves `results`. Each gets `variables` as notes."""
    manifest = {"version": 2, "status": "finished", "steps": [], "steps_run": 3}
    manifest |= {"stopped": True, "tensor_count": 0}
    answer = {"manifest": manifest, "results": results, "status": status, "variables": variables}
    Path("answer.json").write_text(json.dumps(answer))
    Path("answer.py").write_text(ANSWERING)
    return [sys.executable, "answer.py", "answer.json"]
