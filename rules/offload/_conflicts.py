"""What cannot be combined with more than one step for each call."""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

from porter.analysis.trace import Site
from porter.analysis.values import Value
from porter.ascend.adapter import unwrapped
from porter.rules.offload._iterators import one_shot_iterators
from porter.rules.offload._recipes import Recipe

_NOT_DATASETS = "tensorflow.estimator.inputs.* tensorflow.train.{batch*,shuffle_batch*}"


class Conflict(NamedTuple):
    site: Site
    message: str
    """What it is, and what the adapter makes of it."""
    is_certain: bool = True


def conflicts(recipe: Recipe) -> Iterator[Conflict]:
    call, program = recipe.call, recipe.program
    if recipe.kind == "keras":
        yield Conflict(call, f"{call.label} needs `model_to_npu_estimator` to run")
        return
    for iterator, is_run in one_shot_iterators(recipe):
        condition = "" if is_run else ", if the training session runs it,"
        yield Conflict(iterator, f"A one-shot iterator{condition} aborts the process", is_run)
    given = {option for value in call.inputs for option in value.options}
    for source in program.calls(_NOT_DATASETS):
        if source in recipe.needed or source in given or recipe.run.encloses(source):
            message = f"{source.label} is no Dataset, so the NPU cannot fetch its batches"
            yield Conflict(source, message)
    feed = call.argument("feed_dict", 1) if call.name == "run" else None
    if feed and feed.default is not None and (feed.type != "dict" or feed.inputs):
        yield Conflict(call, "`feed_dict` feeds each call, not each step,")
    if setting := _setting(recipe, "mix_compile_mode"):
        yield Conflict(setting, "`mix_compile_mode` is refused")
    lazy = _setting(recipe, "dynamic_graph_execute_mode", "lazy_recompile")
    if lazy and _setting(recipe, "dynamic_input"):
        yield Conflict(lazy, "Dynamic input in `lazy_recompile` mode is refused")


def _setting(recipe: Recipe, key: str, wanted: object = True) -> Site | None:
    """Where an option is given the wanted value, in the parameter map or in NPURunConfig."""
    settings: list[tuple[Site, Value]] = [
        (option.store, value)
        for option in recipe.options
        if option.key == key
        for value in option.value.options
    ]
    settings += [(c, c.kwargs[key]) for c in recipe.npu_configs if key in c.kwargs]
    return next((site for site, value in settings if unwrapped(value).default == wanted), None)
