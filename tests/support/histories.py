"""Checks a rank's history against the tensors of its dumped steps."""

import json
from collections import defaultdict
from pathlib import Path

import numpy as np
from numpy.testing import assert_allclose

from porter.runtime.history import statistics
from porter.runtime.history.checksums import checksum
from tests.support.recordings import read_rank


def read_rows(folder):
    return [json.loads(line) for line in Path(folder, "history.jsonl").read_text().splitlines()]


def assert_history_fits(folder, lacking=()):
    """Each step has a row, and what a dumped step has, the others of its optimizer have too.

    The roles that are `lacking` are out of the history's reach.
    """
    manifest, rows = read_rank(folder), read_rows(folder)
    assert manifest["history_error"] is None
    assert [row["step"] for row in rows] == list(range(manifest["steps_run"]))
    steps = defaultdict(list)
    for entry in (it for it in manifest["tensors"] if it["role"] not in lacking):
        steps[entry["step"]].append({**entry, "values": np.load(Path(folder, entry["file"]))})
    layers = {row["layout"]: row["layers"] for row in rows if "layers" in row}
    filled = {}
    for step in manifest["steps"]:
        _assert_row_fits(rows[step], layers[rows[step]["layout"]], steps[step], steps[step - 1])
        filled[rows[step]["optimizer"]] = _filled(rows[step])
    others = (it for it in rows if it["step"] not in manifest["steps"] and not it["skipped"])
    for row in (it for it in others if it.get("optimizer") in filled):
        assert filled[row["optimizer"]] - {"update_norm"} <= _filled(row), row
    return rows


def _filled(row):
    return {key for key, value in row.items() if value not in (None, [])} & {
        *("loss", "learning_rate", "gradient_norm", "update_norm"),
        *("batch_checksum", "weights_checksum", "peaks"),
    }


def _assert_row_fits(row, layers, entries, before):
    def of(role, among=entries):
        return [it for it in among if it["role"] == role and it["values"].dtype.kind == "f"]

    def close(key, expected):
        assert_allclose(row[key], expected, rtol=2e-3, atol=1e-7, err_msg=f"{key} in {row}")

    def norm(arrays):
        return np.sqrt(sum(np.square(it, dtype=float).sum() for it in arrays))

    if of("loss"):
        close("loss", sum(it["values"].mean(dtype=float) for it in of("loss")))
    gradients = [it for it in of("gradient") if it["weight"]]
    is_sparse = any("embedding" in it["name"] or "table" in it["name"] for it in gradients)
    if gradients and not (row["skipped"] or is_sparse):
        close("gradient_norm", norm(it["values"] for it in gradients))
    outputs = {it["name"]: it["values"] for it in of("output") if not it["output"]}
    peaks = dict(zip((it["name"] for it in layers), row["peaks"], strict=True))
    assert bool(outputs) == bool(peaks.keys() & outputs.keys())
    for name in peaks.keys() & outputs.keys():
        assert_allclose(peaks[name], np.abs(outputs[name]).max(), rtol=1e-6, err_msg=name)
    weights = of("weight")
    if weights:
        assert row["weights_checksum"] == checksum(
            statistics.weight(it["values"])[0] for it in weights
        )
    earlier = {
        it["name"].partition("_")[2]: it for it in of("weight", before) + of("initial_weight")
    }
    pairs = [(it, earlier.get(it["name"].partition("_")[2])) for it in weights if it["op"]]
    if pairs and all(old for _, old in pairs):
        close("update_norm", norm(new["values"] - old["values"] for new, old in pairs))
    rates = {it["attributes"].get("learning_rate") for it in weights} - {None}
    if len(rates) == 1:
        close("learning_rate", *rates)
    has_batch = any(it["role"] == "batch" and it["values"].size > 1 for it in entries)
    assert (row["batch_checksum"] is not None) == has_batch
