"""Writes dumps for tests to read."""

import json
from pathlib import Path

import numpy as np


def save(path, values):
    path.parent.mkdir(parents=True, exist_ok=True)
    np.save(path, values)
    return path


def write_plain(folder, tensors, start=1000):
    """A plain folder of `tensors`, a mapping or pairs of name and values, in execution order."""
    pairs = tensors.items() if isinstance(tensors, dict) else tensors
    for time, (name, values) in enumerate(pairs, start):
        save(folder / f"{name}.0.{time}.npy", values)
    return folder


def write_recording(folder, steps, rank=0, entry=None, facts=None, **overrides):
    """One rank of a recording.

    `steps` maps each step to its tensors by name, and `facts` a name to keys of its entry.
    """
    rank_folder = Path(folder) / f"rank_{rank}"
    rank_folder.mkdir(parents=True)
    entries = []
    for step, tensors in steps.items():
        for order, (name, values) in enumerate(tensors.items()):
            file = f"step_{step}/{name}.0.1000.npy"
            save(rank_folder / file, values)
            entries.append(
                {
                    "name": name,
                    "output": 0,
                    "step": step,
                    "order": order,
                    "role": "output",
                    "file": file,
                    "dtype": np.asarray(values).dtype.name,
                    "shape": np.shape(values),
                    "source": {"file": "train.py", "line": 10 + order},
                    "inputs": [],
                    **(entry or {}),
                    **(facts or {}).get(name, {}),
                }
            )
    manifest = {
        "version": 2,
        "rank": rank,
        "status": "finished",
        "error": None,
        "requested_steps": list(steps),
        "steps": list(steps),
        "steps_run": max(steps, default=-1) + 1,
        "frameworks": {},
        "notes": [],
        "tensor_count": len(entries),
        "stopped": not overrides.get("full"),
        **overrides,
    }
    (rank_folder / "manifest.json").write_text(json.dumps(manifest))
    (rank_folder / "tensors.jsonl").write_text("".join(json.dumps(it) + "\n" for it in entries))
    return folder


def bfloat16(values):
    """`values`, cut to bfloat16, in the form that `np.save` gives that type."""
    return (np.asarray(values, "<f4").view("<u4") >> 16).astype("<u2").view("V2")
