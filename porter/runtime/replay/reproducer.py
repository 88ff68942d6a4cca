"""Writes what a vendor's bug report asks for: an op's inputs, both results, and a script."""

from __future__ import annotations

import itertools
import re
from pathlib import Path
from typing import Any, Callable, Container, Mapping, NamedTuple

from ..lazy_modules import np
from .dataflow import Cone, cone
from .listing import Listing
from .rounding import Tensors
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
{comparison}
sys.exit(0 if is_right else 1)
'''
_BY_ELEMENT = """\
    if result.shape != expected.shape:
        print("%s: shape %s in the place of %s" % (name, result.shape, expected.shape))
        is_right = False
        continue
    with np.errstate(all="ignore"):
        is_same = (result == expected) | (np.isnan(result) & np.isnan(expected))
        errors = np.where(is_same, 0, np.abs(result.astype(complex) - expected))
    l2, largest = np.linalg.norm(errors), errors.max(initial=0)
    print("%s: L2 error %.3g, largest error %.3g" % (name, l2, largest))
    is_right = l2 <= {0:.3g} and largest <= {1:.3g}
print("allowed: L2 error {0:.3g}, largest error {1:.3g}")"""
_BY_MOMENT = """\
    mean, deviation = result.astype(float).mean(), result.astype(float).std()
    print("%s: mean %.3g, standard deviation %.3g" % (name, mean, deviation))
    is_right = abs(mean - expected.mean()) <= {0:.3g} and abs(deviation - expected.std()) <= {1:.3g}
print("expected: mean %.3g, standard deviation %.3g" % (expected.mean(), expected.std()))"""
#: An array with more elements than this goes into a file.
_MAX_LITERAL = 8


class Computation(NamedTuple):
    """How the script's own step gets one tensor, and what the two sides have got."""

    cone: Cone
    array: Callable[[Value], Any]
    """For each value that the cone is given."""
    pins: Container[Value]
    tensors: Tensors
    recorded: Any
    expected: Any


def write(parent: Path, entry: Mapping[str, Any], trial: Trial, reading: Reading) -> Path:
    exact, pins = trial.exact()[trial.readings.index(reading)], trial.check.pins
    wanted = reading.target.link.own
    if reading.target.copy_of:  # The script's own step has no op here.
        own, given = Cone([wanted], [], [wanted]), {wanted: exact}
    else:
        own, given = cone([wanted], pins), dict(trial.given())
    found = Computation(own, given.__getitem__, pins, trial.tensors, trial.recorded(reading), exact)
    return _write(parent, entry, found, _BY_ELEMENT.format(*reading.allowance()))


def write_draw(parent: Path, entry: Mapping[str, Any], draw: Computation) -> Path | None:
    """Random numbers are compared by their moments. None if their op cannot be written out."""
    allowance, is_mask = entry["allowance"], entry["tensor"] == "mask"
    limits = (allowance, 1) if is_mask else (2 * allowance * draw.expected.std(),) * 2
    try:
        return _write(parent, entry, draw, _BY_MOMENT.format(*limits))
    except NotImplementedError:
        return None


def _write(parent: Path, entry: Mapping[str, Any], found: Computation, comparison: str) -> Path:
    files = {"expected": found.expected, "recorded": found.recorded}
    listing, (own, given) = Listing(found.tensors), _without_shapes(found)
    loads, constants = [], []
    for value in own.given:
        if given[value].size <= _MAX_LITERAL and value not in found.pins:
            constants += listing.constant(value, given[value])
        else:
            name = listing.name(value, value.name if value.role == "state" else "input")
            files[name] = given[value]
            loads.append(f'{name} = tensor(load("{name}"), "{value.dtype}")')
    body = "\n".join([*loads, *constants, "", *listing.statements(own)])
    source = entry["source"]
    where = f" at {source['file']}:{source['line']}" if source else ""
    script = _SCRIPT.format(
        title=ascii(f"The {entry['tensor']} of {entry['name']} ({entry['op']}){where}")[1:-1],
        header="\n".join(found.tensors.header),
        body=re.sub(r"\n{3,}", "\n\n", body).strip(),
        result=listing.names[own.wanted[0]],
        comparison=comparison,
    )
    folder = _new_folder(parent, re.sub(r"[^\w-]", "_", entry["name"], flags=re.ASCII)[:100])
    for name, array in files.items():
        np.save(folder / f"{name}.npy", array)
    (folder / "reproduce.py").write_text(script)
    return folder


def _without_shapes(found: Computation) -> tuple[Cone, dict[Value, Any]]:
    """What only shapes and constants lead to becomes a constant. Also gives the arrays."""
    whole, tensors = found.cone, found.tensors
    given = {value: found.array(value) for value in whole.given}
    fixed = {it for it in given if it not in found.pins and it.role != "state"}
    folded: list[Value] = []
    for node in whole.nodes:
        is_exact = node.is_exact or not any(it.is_float for it in node.outputs)
        if node.reads_shapes or (fixed.issuperset(node.inputs) and is_exact):
            made = [it for it in node.outputs if it not in given and it not in whole.wanted]
            fixed.update(made)
            folded += (it for it in made if it.is_float or "int" in it.dtype)
    results = cone(folded, given).run(lambda it: tensors.tensor(given[it], it.dtype), None)
    arrays = zip(folded, map(tensors.array, results))
    given.update((value, array) for value, array in arrays if array.size <= _MAX_LITERAL)
    return cone(whole.wanted, given) if whole.nodes else whole, given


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
