"""The `tfdbg_ascend` back end: the vendor's dumper, switched on for the chosen steps alone."""

from __future__ import annotations

import importlib
from contextlib import contextmanager
from typing import Any, Iterator

from ... import recording, settings

NAME = "tfdbg_ascend"

_dumper: Any = None


def install(tf: Any) -> None:
    """Load the dumper as early as can be: it has to see each `tf.function` being made."""
    global _dumper
    if settings.read().backend != NAME:
        return
    if tf.__version__.startswith("1."):
        recording.current().fail(
            f"the {NAME} back end needs TensorFlow 2, and this is {tf.__version__}: "
            "unset PORTER_BACKEND to use porter's own dumps"
        )
    try:
        dumper = importlib.import_module(NAME)
        dumper.disable()  # importing it starts to dump everything into the working directory
    except Exception as error:  # its library fails to load on a TensorFlow it was not built for
        missing = isinstance(error, ModuleNotFoundError) and error.name == NAME
        cause = "is not installed" if missing else f"cannot be loaded ({error})"
        recording.current().fail(
            f"PORTER_BACKEND is {NAME}, but that package {cause}: build it from Huawei's "
            "Ascend/tools for this TensorFlow, or unset PORTER_BACKEND to use porter's own dumps"
        )
    _dumper = dumper


def is_chosen() -> bool:
    """Whether this is the back end. If it is, but was never loaded, the run stops."""
    record = recording.current()
    if record.settings.backend == NAME and _dumper is None:
        record.fail(
            f"the {NAME} back end needs a TensorFlow 2 script that calls porter_runtime.start() "
            "before it builds its model: unset PORTER_BACKEND to use porter's own dumps"
        )
    return record.settings.backend == NAME


def switch_on(steps: int = 1) -> None:
    """Start dumping, if one of the next `steps` steps is wanted."""
    if not is_chosen():
        return
    record = recording.current()
    wanted = record.settings.steps.intersection(range(record.next_step, record.next_step + steps))
    if not wanted:
        return
    record.note(f"{NAME}/step_N holds the vendor's dumps, which leave out eager ops.")
    if steps > 1:
        record.note(f"One call ran {steps} steps, so {NAME} dumped them into one folder.")
    # The path is absolute, as it must be: the dumper ignores any other.
    _dumper.set_dump_path(str(record.folder / NAME / f"step_{min(wanted)}"))
    _dumper.enable()


def switch_off() -> None:
    if is_chosen():
        _dumper.disable()


@contextmanager
def dumping(steps: int = 1) -> Iterator[None]:
    """Enclose the call that runs the next `steps` steps."""
    switch_on(steps)
    try:
        yield
    finally:
        switch_off()
