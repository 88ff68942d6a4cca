import ast
from collections.abc import Iterator

from porter.analysis.dataflow import ancestors
from porter.analysis.trace import Call, Loop, Site
from porter.analysis.values import Const, Value
from porter.ascend.offload.recipes import Recipe
from porter.lint.editing import at
from porter.lint.rule import Diagnostic
from porter.rules.offload._examples import ESTIMATOR, NPU_ESTIMATOR, SESSION
from porter.rules.offload._rule import OffloadRule

_COUNTS = {"train": (("steps", 2), ("max_steps", 3)), "TrainSpec": (("max_steps", 1),)}
_HOOK_COUNTS = ("last_step", "num_steps", "save_steps")
_DEFAULT_CHECKPOINT_STEPS = Const(100)


class IndivisibleStepCount(OffloadRule):
    """The number of steps, or the steps between checkpoints, is not a multiple of N.

    The host gets control back only every N steps. Where a count or N is a flag's default, this is a
    warning.
    """

    code = "OFF010"
    name = "indivisible-step-count"
    why = "Training overshoots its last step, and checkpoints are not saved when they are due."
    bad = (
        ESTIMATOR.but("steps=100", "steps=25"),
        NPU_ESTIMATOR.but("=10)", "=10, save_checkpoints_steps=5004)"),
        SESSION.but("0, 100, 10", "0, 105, 10"),
    )

    def check_recipe(self, recipe: Recipe) -> Iterator[Diagnostic]:
        size = recipe.size
        if not size or size.number is None or size.number < 2:
            return
        for site, node, what, count in _counts(recipe, size.number):
            if type(count.default) is int and count.default > 0 and count.default % size.number:
                is_certain = type(count) is Const and type(size.value) is Const
                message = f"{what} is {count.default}, which is not a multiple of N = {size.number}"
                message += "" if is_certain else ", with the flags at their defaults"
                yield Diagnostic(
                    at(site, node), message, None, "error" if is_certain else "warning"
                )


def _counts(recipe: Recipe, size: int) -> Iterator[tuple[Site, ast.expr | None, str, Value]]:
    arguments: list[tuple[Call, str, int | None]] = []
    if recipe.is_estimator and (plan := recipe.run.plan):
        arguments += [(plan, *parameter) for parameter in _COUNTS.get(plan.name, ())]
        arguments += [(config, "save_checkpoints_steps", None) for config in recipe.run.configs]
    for hook in recipe.program.calls("tensorflow.train.{StopAtStepHook,CheckpointSaverHook}"):
        if hook in ancestors(recipe.call.inputs):
            arguments += [(hook, keyword, None) for keyword in _HOOK_COUNTS]
    for call, keyword, position in arguments:
        if count := call.argument(keyword, position):
            yield call, call.argument_node(keyword, position), f"`{keyword}`", count
    for config in recipe.npu_configs:
        is_set = config.is_open or any(key.startswith("save_checkpoints") for key in config.kwargs)
        if not is_set:
            yield config, None, "The default `save_checkpoints_steps`", _DEFAULT_CHECKPOINT_STEPS
    loop = next(recipe.call.within(Loop), None) if recipe.kind == "session" else None
    if loop and isinstance(over := loop.over, Call) and over.api == "builtins.range":
        match over.args:
            case [Const(default=0), total, stride] if stride.default == size:
                yield over, None, "The number of steps", total
