"""Keras up to 2.3, which is a package of its own and not `tf.keras`."""

from collections.abc import Iterator

from porter import tables
from porter.analysis.api_tables import is_call, section
from porter.analysis.program import Program
from porter.analysis.randomness.sources import is_off
from porter.analysis.trace import Call
from porter.analysis.values import Value


def racing_optimizers(program: Program, setting: str | None) -> Iterator[Call]:
    """The `compile` calls of standalone Keras whose optimizer reads the step counter."""
    if "keras" not in program.packages or not _has_old_keras(program, setting):
        return
    for call in program.calls("keras.Model.compile"):
        optimizer = call.argument("optimizer", 0)
        options = optimizer.options if optimizer else ()
        given = (o for value in call.inputs for o in value.options if isinstance(o, Call))
        is_tf_keras = any(made.written.startswith("tensorflow.") for made in given)
        if any(map(_reads_its_step, options)) and not is_tf_keras:
            yield call


def _has_old_keras(program: Program, setting: str | None) -> bool:
    if not setting and program.calls(section("new-keras")):
        return False
    if version := program.version(setting):
        return version < (2,) or (bool(setting) and (2, 0) <= version < (2, 2))
    optimizers = program.calls("keras.optimizers.*")
    return (
        "npu_bridge" in program.packages
        or bool(program.calls(section("old-keras")))
        or any("decay" in optimizer.kwargs for optimizer in optimizers)
    )


def _reads_its_step(optimizer: Value) -> bool:
    always = tables.expand(section("step-readers"))
    if not isinstance(optimizer, Call):
        return str(optimizer.default).lower() in always
    decay = optimizer.kwargs.get("decay")
    reads = optimizer.name.lower() in always or bool(decay and not is_off(decay))
    return reads and is_call(optimizer, "keras.optimizers.*")
