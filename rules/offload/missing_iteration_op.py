from collections.abc import Iterator

from porter.analysis import paths
from porter.analysis.dataflow import ancestors
from porter.ascend.offload.edits import name_train_op
from porter.ascend.offload.recipes import OP_NAME, Recipe
from porter.frameworks.tensorflow.estimators import train_op
from porter.lint.editing import at
from porter.lint.rule import Diagnostic
from porter.rules.offload._examples import ESTIMATOR
from porter.rules.offload._rule import COMPLETING, OffloadRule


class MissingIterationOp(OffloadRule):
    """A plain Estimator offloads, but its train op is not named `IterationOp`.

    The adapter loops only over a graph with an op of exactly that name. NPUEstimator adds it.
    """

    code = "OFF005"
    name = "missing-iteration-op"
    fix_safety = COMPLETING
    bad = (
        ESTIMATOR.without(OP_NAME),
        ESTIMATOR.but("train_op = tf.group", "unused = tf.group"),
    )

    def check_recipe(self, recipe: Recipe) -> Iterator[Diagnostic]:
        for spec in recipe.run.specs if recipe.kind == "estimator" else ():
            named = [call for call in recipe.named_ops if paths.together(call, spec)]
            needed = set(ancestors(filter(None, [train_op(spec)])))
            if not named:
                fix = self.completion(recipe, f"Name the train op `{OP_NAME}`", name_train_op(spec))
                node = spec.argument_node("train_op", 3)
                yield Diagnostic(at(spec, node), f"The train op is not named `{OP_NAME}`", fix)
            elif needed.isdisjoint(named):
                yield Diagnostic(
                    at(named[0]), f"This `{OP_NAME}` is not the train op, so it never runs"
                )
