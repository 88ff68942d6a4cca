"""Writes what a vendor's bug report asks for: an op's inputs, both results, and a script."""

from __future__ import annotations

import itertools
import re
from pathlib import Path
from typing import Any, Mapping

from ..lazy_modules import np
from .dataflow import Cone, cone
from .listing import Listing
from .trace import Value
from .trial import Reading, Trial

_SCRIPT = '''\
"""Computes one tensor again, and compares it with the result on a trusted device.

`expected.npy` is that result, and `recorded.npy` is what the faulty run gave for the same inputs.
The exit status is 1 if this machine's result is wrong too.
"""

# {title}

import os
import sys

import numpy as np
{header}


def load(name):
    return np.load(os.path.join(os.path.dirname(os.path.abspath(__file__)), name + ".npy"))


{body}

expected = load("expected")
for name, result in (("recorded", load("recorded")), ("this machine", array({result}))):
    if result.shape != expected.shape:
        print("%s: shape %s in the place of %s" % (name, result.shape, expected.shape))
        is_right = False
        continue
    with np.errstate(all="ignore"):
        is_same = (result == expected) | (np.isnan(result) & np.isnan(expected))
        errors = np.where(is_same, 0, np.abs(result.astype(complex) - expected))
    l2, largest = np.linalg.norm(errors), errors.max(initial=0)
    print("%s: L2 error %.3g, largest error %.3g" % (name, l2, largest))
    is_right = l2 <= {l2:.3g} and largest <= {peak:.3g}
print("allowed: L2 error {l2:.3g}, largest error {peak:.3g}")
sys.exit(0 if is_right else 1)
'''
#: An array with more elements than this goes into a file.
_MAX_LITERAL = 8


def write(parent: Path, entry: Mapping[str, Any], trial: Trial, reading: Reading) -> Path:
    folder = _new_folder(parent, re.sub(r"[^\w-]", "_", entry["name"], flags=re.ASCII)[:100])
    target = reading.target
    exact = trial.exact()[trial.readings.index(reading)]
    np.save(folder / "expected.npy", exact)
    np.save(folder / "recorded.npy", trial.recorded(reading))
    listing, wanted = Listing(trial.tensors), target.link.own
    if target.copy_of:  # The script's own step has no op here.
        own, given = Cone([wanted], [], [wanted]), {wanted: exact}
    else:
        own, given = _without_shapes(cone([wanted], trial.check.pins), trial)
    loads, constants = [], []
    for value in own.given:
        if given[value].size <= _MAX_LITERAL and value not in trial.check.pins:
            constants += listing.constant(value, given[value])
        else:
            name = listing.name(value, value.name if value.role == "state" else "input")
            np.save(folder / f"{name}.npy", given[value])
            loads.append(f'{name} = tensor(load("{name}"), "{value.dtype}")')
    body = [*loads, *constants, "", *listing.statements(own)]
    source = entry["source"]
    where = f" at {source['file']}:{source['line']}" if source else ""
    allowance = reading.allowance()
    script = _SCRIPT.format(
        title=ascii(f"The {entry['tensor']} of {entry['name']} ({entry['op']}){where}")[1:-1],
        header="\n".join(trial.tensors.header),
        body=re.sub(r"\n{3,}", "\n\n", "\n".join(body)).strip(),
        result=listing.names[wanted],
        l2=allowance.l2,
        peak=allowance.peak,
    )
    (folder / "reproduce.py").write_text(script)
    return folder


def _without_shapes(whole: Cone, trial: Trial) -> tuple[Cone, dict[Value, Any]]:
    """What only shapes and constants lead to becomes a constant. Also gives the arrays."""
    given, tensors = dict(trial.given()), trial.tensors
    fixed = {it for it in whole.given if it not in trial.check.pins and it.role != "state"}
    folded: list[Value] = []
    for node in whole.nodes:
        is_rounded = not node.is_exact and any(it.is_float for it in node.outputs)
        if node.reads_shapes or (fixed.issuperset(node.inputs) and not is_rounded):
            fixed.update(it for it in node.outputs if it not in whole.given)
            folded += (it for it in node.outputs if it.is_float or "int" in it.dtype)
    folded = [it for it in folded if it not in whole.wanted and it not in whole.given]
    found = cone(folded, set(whole.given)).run(lambda it: tensors.tensor(given[it], it.dtype), None)
    arrays = zip(folded, map(tensors.array, found))
    small = {value: array for value, array in arrays if array.size <= _MAX_LITERAL}
    return cone(whole.wanted, {*whole.given, *small}), {**given, **small}


def _new_folder(parent: Path, name: str) -> Path:
    """Other ranks write into the same parent."""
    parent.mkdir(parents=True, exist_ok=True)
    for number in itertools.count(1):
        folder = parent / (name if number == 1 else f"{name}-{number}")
        try:
            folder.mkdir()
        except FileExistsError:
            continue
        return folder
    raise AssertionError
