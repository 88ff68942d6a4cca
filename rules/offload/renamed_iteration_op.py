from collections.abc import Iterator

from porter.analysis import paths
from porter.analysis.trace import Call, Callback
from porter.ascend.offload.recipes import OP_NAME, Recipe, op_name
from porter.frameworks.tensorflow.graphs import name_scope_of
from porter.lint.editing import at, line_of
from porter.lint.rule import Diagnostic
from porter.rewrite.edits import Code, Fix, SetArgument
from porter.rules.offload._examples import ESTIMATOR
from porter.rules.offload._rule import OffloadRule


class RenamedIterationOp(OffloadRule):
    """TensorFlow gives the op another name than `IterationOp`.

    Under a name or variable scope it becomes `scope/IterationOp`, and a second use of the name
    becomes `IterationOp_1`. A name that ends in a slash is taken as it is.
    """

    code = "OFF006"
    name = "renamed-iteration-op"
    fix_safety = (
        "Safe: a slash after the name lifts the op out of its scope. Taking the name from an "
        "earlier op is unsafe, since that op may be looked up by it."
    )
    bad = (
        ESTIMATOR.but(
            "    train_op = tf.group",
            '    with tf.name_scope("train"):\n        train_op = tf.group',
        ),
        ESTIMATOR.but("labels))", 'labels), name="IterationOp")'),
    )

    def check_recipe(self, recipe: Recipe) -> Iterator[Diagnostic]:
        if recipe.kind not in ("estimator", "session"):
            return
        exact: list[Call] = []
        for call in recipe.named_ops + recipe.loop_calls[:1]:
            scope = name_scope_of(call) if op_name(call) != f"{OP_NAME}/" else None
            first = next((other for other in exact if _collide(recipe, other, call)), None)
            if scope and not call.name.startswith("load"):
                message = f"The scope {line_of(scope, call)} puts a prefix on the name `{OP_NAME}`"
                yield Diagnostic(at(call), message, _rename(call, f"{OP_NAME}/", safe=True))
            elif first and call in recipe.needed:
                message = (
                    f"This op becomes `{OP_NAME}_1`, as the name is taken {line_of(first, call)}"
                )
                yield Diagnostic(at(call), message, _rename(first, "update", safe=False))
            else:
                exact.append(call)


def _collide(recipe: Recipe, first: Call, second: Call) -> bool:
    """Each call of a model function builds a graph of its own."""
    builds = {
        next((scope for scope in call.within(Callback) if scope.by is recipe.call), None)
        for call in (first, second)
    }
    return first.node is not second.node and len(builds) == 1 and paths.together(first, second)


def _rename(call: Call, name: str, safe: bool) -> Fix | None:
    if not (op_name(call) and call.argument_node("name")):
        return None
    edit = SetArgument(at(call), "name", Code(f'"{name}"'))
    return Fix(f"Let the train op be named `{OP_NAME}`", (edit,), safe)
