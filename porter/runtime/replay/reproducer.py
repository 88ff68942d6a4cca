"""Writes what a vendor's bug report asks for: an op's inputs, both results, and a script."""

from __future__ import annotations

import itertools
import re
from pathlib import Path
from typing import Any, Iterator, Mapping

from ..lazy_modules import np
from .dataflow import Cone, cone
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

expected = load("expected").astype(np.float64)
results = {{"recorded": load("recorded"), "this machine": array({result})}}
is_wrong = {{}}
for name, result in results.items():
    if result.shape != expected.shape:
        print(name, "has the shape", result.shape, "in the place of", expected.shape)
        is_wrong[name] = True
        continue
    errors = np.where(result == expected, 0, np.abs(result - expected))
    l2, largest = np.linalg.norm(errors), errors.max()
    is_wrong[name] = not (l2 <= {l2:.3g} and largest <= {peak:.3g})
    print("%s: L2 error %.3g, largest error %.3g" % (name, l2, largest))
print("allowed: L2 error {l2:.3g}, largest error {peak:.3g}")
sys.exit(1 if is_wrong["this machine"] else 0)
'''


def write(parent: Path, entry: Mapping[str, Any], trial: Trial, reading: Reading) -> Path:
    folder = _new_folder(parent, re.sub(r"[^\w-]", "_", entry["name"], flags=re.ASCII)[:100])
    target = reading.target
    exact = trial.exact()[trial.readings.index(reading)]
    np.save(folder / "expected.npy", exact)
    np.save(folder / "recorded.npy", trial.recorded(reading))
    if target.copy_of:  # The script's own step has no op here.
        own, given = Cone([target.link.own], [], [target.link.own]), {target.link.own: exact}
    else:
        own, given = cone([target.link.own], trial.check.pins), dict(trial.given())
    names = {value: f"input_{number}" for number, value in enumerate(own.given)}
    for value, name in names.items():
        np.save(folder / f"{name}.npy", given[value])
    source = entry["source"]
    where = f" at {source['file']}:{source['line']}" if source else ""
    allowance = reading.allowance()
    script = _SCRIPT.format(
        title=ascii(f"The {entry['tensor']} of {entry['name']} ({entry['op']}){where}")[1:-1],
        header="\n".join(trial.tensors.header),
        body="\n".join(_body(own, names)),
        result=names[target.link.own],
        l2=allowance.l2,
        peak=allowance.peak,
    )
    (folder / "reproduce.py").write_text(script)
    return folder


def _body(own: Cone, names: dict[Value, str]) -> Iterator[str]:
    for value, name in list(names.items()):
        yield f'{name} = tensor(load("{name}"), "{value.dtype}")'
    counter = itertools.count()
    for node in own.nodes:
        inputs = [names[value] for value in node.inputs]
        outputs = [f"t{next(counter)}" for _ in node.outputs]
        yield from node.code(inputs, outputs)
        for value, name in zip(node.outputs, outputs):
            if value not in own.given or value in own.wanted:
                names[value] = name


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
