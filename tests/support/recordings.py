"""Reads what the runtime wrote, without porter's own reader."""

import json
import os
from pathlib import Path


def read_rank(folder):
    """A rank's manifest, with its index under "tensors" and its source paths made absolute."""
    manifest, index = Path(folder, "manifest.json"), Path(folder, "tensors.jsonl")
    project = json.loads(manifest.read_text())["project"]

    def resolve(item):
        is_line = item.keys() == {"file", "line"}
        return {**item, "file": os.path.join(project, item["file"])} if is_line else item

    lines = index.read_text().splitlines() if index.exists() else []
    tensors = [json.loads(line, object_hook=resolve) for line in lines]
    return {**json.loads(manifest.read_text(), object_hook=resolve), "tensors": tensors}
