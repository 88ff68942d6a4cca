"""The runs that the replay benchmarks record: which net, in which style, with which faults."""

from __future__ import annotations

import itertools
import random
import sys
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from benchmarks.measure import ENVS, HERE

SCRIPTS = HERE.resolve() / "scripts" / "replay"
DEVICES = tuple(
    f"{precision}-{rounding}"
    for rounding in ("casts", "operands", "split")
    for precision in ("float16", "bfloat16")
)
# An overflow changes all later values so much that it would hide another fault.
ALONE = ("overflow",)
# Two machines on which a healthy run must agree: the variables of the recorded and replayed runs.
VARIANTS: dict[str, tuple[dict[str, str], dict[str, str]]] = {
    "onednn": ({"TF_ENABLE_ONEDNN_OPTS": "1"}, {"TF_ENABLE_ONEDNN_OPTS": "0"}),
    "grappler": ({"TF_ENABLE_ONEDNN_OPTS": "1", "SPEEDUP": "grappler"}, {}),
    **{name: ({"SPEEDUP": name}, {}) for name in ("xla", "mixed_float16", "mixed_bfloat16")},
}


class Fault(NamedTuple):
    kind: str
    line: int
    in_script: bool
    """Whether the script has it, and not the device."""

    @property
    def place(self) -> str:
        return "script" if self.in_script else "device"

    def __str__(self) -> str:
        return f"{self.kind}{'_in_script' * self.in_script}@{self.line}"


class Cell(NamedTuple):
    net: str
    style: str
    runtime: str
    """An environment of `tests/environments`, or tf2new for this one."""
    variants: tuple[str, ...] = ()
    """Further healthy runs: a key of `VARIANTS`, or another runtime to replay on."""

    def __str__(self) -> str:
        return f"{self.net}-{self.style}-{self.runtime}"

    @property
    def file(self) -> Path:
        return SCRIPTS / "nets" / f"{self.net}.py"

    def command(self, runtime: str = "") -> list[str]:
        runtime = runtime or self.runtime
        python = sys.executable if runtime == "tf2new" else ENVS / runtime / "bin" / "python"
        return [str(python), "train.py", self.net, self.style]

    def faults(self) -> list[Fault]:
        """Those that the net's comments list."""
        return [
            Fault(kind, number, f'pick("{kind}"' in text)
            for number, text in enumerate(self.file.read_text().splitlines(), 1)
            for kind in text.partition("# fault:")[2].split()
        ]


class Case(NamedTuple):
    cell: Cell
    machine: str
    """One of `DEVICES`, or of the cell's variants."""
    faults: tuple[Fault, ...] = ()

    def __str__(self) -> str:
        return f"{self.cell}-{self.machine}-{'+'.join(map(str, self.faults)) or 'healthy'}"

    def recorded(self) -> tuple[Mapping[str, str], list[str]]:
        """The variables and the command."""
        if self.machine not in DEVICES:
            return VARIANTS.get(self.machine, ({}, {}))[0], self.cell.command()
        of_device = (f"{it.kind}:{it.line}" for it in self.faults if not it.in_script)
        variables = {
            "SIMULATED_DEVICE": self.machine,
            "DEVICE_FAULTS": " ".join(of_device),
            "SCRIPT_FAULTS": " ".join(it.kind for it in self.faults if it.in_script),
        }
        return variables, self.cell.command()

    def replayed(self) -> tuple[Mapping[str, str], list[str]]:
        if self.machine in VARIANTS:
            return VARIANTS[self.machine][1], self.cell.command()
        return {}, self.cell.command("" if self.machine in DEVICES else self.machine)


# Replay is tuned on the first set only. A net that leads to a change moves there, and a new one
# takes its place.
SETS = {
    "tune": (
        Cell("keras_resnet", "fit", "tf2new", ("onednn",)),
        Cell("keras_resnet", "fit", "tf115"),
        Cell("keras_transformer", "fit", "tf215", ("xla", "tf26")),
        Cell("keras_transformer", "eager", "tf2new", ("mixed_bfloat16",)),
        Cell("keras_lstm", "fit", "tf26"),
        Cell("keras_recommender", "function", "tf215", ("grappler",)),
        Cell("keras_gan", "function", "tf2new"),
        Cell("keras_gan", "eager", "tf26"),
        Cell("keras_hinge_gan", "function", "tf215", ("grappler",)),
        Cell("keras_unet", "fit", "tf26", ("mixed_float16",)),
        Cell("session_tagger", "session", "tf115", ("tf26",)),
        Cell("session_resnet", "session", "tf115", ("tf215",)),
        Cell("session_transformer", "estimator", "tf115"),
        Cell("mindspore_resnet", "graph", "ms"),
        Cell("mindspore_transformer", "pynative", "ms"),
    ),
    "score": (
        Cell("keras_mobile", "fit", "tf215", ("onednn", "tf2new")),
        Cell("keras_mobile", "eager", "tf2new"),
        Cell("keras_inception", "fit", "tf115"),
        Cell("keras_inception", "fit", "tf26", ("mixed_float16",)),
        Cell("keras_encoder", "fit", "tf2new", ("xla",)),
        Cell("keras_encoder", "function", "tf26"),
        Cell("keras_gru", "fit", "tf2new"),
        Cell("keras_adversarial_autoencoder", "function", "tf215", ("grappler",)),
        Cell("session_autoencoder", "estimator", "tf115"),
        Cell("session_classifier", "session", "tf115", ("tf26",)),
        Cell("mindspore_denoiser", "pynative", "ms"),
        Cell("mindspore_reader", "graph", "ms"),
    ),
}


def every_case(cells: Sequence[Cell]) -> Iterator[Case]:
    """Each device healthy, and each fault by itself in both half types."""
    for cell in cells:
        yield from (Case(cell, machine) for machine in (*DEVICES, *cell.variants))
        devices = itertools.cycle(DEVICES)
        for fault in cell.faults():
            yield from (Case(cell, next(devices), (fault,)) for _ in range(2))


def sample(cells: Sequence[Cell], seed: int, sizes: Sequence[int] = (3, 2)) -> Iterator[Case]:
    """For each cell its healthy runs, and a run with each of these numbers of faults.

    The kinds that have been planted least are preferred.
    """
    rng, planted = random.Random(seed), Counter[str]()
    for number, cell in enumerate(cells):
        yield Case(cell, DEVICES[(seed + number) % len(DEVICES)])
        yield from (Case(cell, variant) for variant in cell.variants)
        unused = cell.faults()
        rng.shuffle(unused)
        for size in sizes:
            faults: list[Fault] = []
            for fault in sorted(unused, key=lambda it: planted[it.kind]):
                if len(faults) < size and all(_can_share_run(fault, it) for it in faults):
                    faults.append(fault)
                    unused.remove(fault)
            planted.update(fault.kind for fault in faults)
            yield Case(cell, rng.choice(DEVICES), tuple(faults))


def _can_share_run(a: Fault, b: Fault) -> bool:
    return a.line != b.line and a.kind not in ALONE and b.kind not in ALONE
