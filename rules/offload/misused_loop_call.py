from collections.abc import Iterator

from porter.analysis import paths
from porter.analysis.dataflow import ancestors
from porter.analysis.trace import Call, Loop
from porter.analysis.values import Value
from porter.ascend.offload.edits import fetched_operation
from porter.ascend.offload.recipes import OP_NAME, Recipe
from porter.frameworks.tensorflow.training import fetches
from porter.lint.editing import at, line_of
from porter.lint.rule import Diagnostic
from porter.rewrite.edits import Assign, Code, Fix, Replace
from porter.rules.offload._examples import SESSION
from porter.rules.offload._rule import OffloadRule


class MisusedLoopCall(OffloadRule):
    """`set_iteration_per_loop` is called more than once, or its result is never run.

    Each call adds an op, and only the first is named `IterationOp`. The op that was passed in
    still runs one step at a time.
    """

    code = "OFF008"
    name = "misused-loop-call"
    fix_safety = "Safe: the result is run in place of the op that was passed in."
    bad = (
        SESSION.but("train_op = util", "looped = util"),
        SESSION.but("train_op = util", "util"),
        SESSION.without("util.").but(
            "run(train_op)", "run(util.set_iteration_per_loop(sess, train_op, 10))"
        ),
    )

    def check_recipe(self, recipe: Recipe) -> Iterator[Diagnostic]:
        calls = [call for call in recipe.loop_calls if not call.receiver]
        runs = recipe.program.calls("*.run") if calls else []
        fetched = set(ancestors(filter(None, map(fetches, runs))))
        for index, call in enumerate(calls):
            earlier = (
                c for c in calls[:index] if c.node is not call.node and paths.together(c, call)
            )
            if _repeats_in_one_graph(call):
                yield Diagnostic(
                    at(call), f"{call.label} is in a loop, and adds another op on each pass"
                )
            elif first := next((c for c in earlier if _session(c) == _session(call)), None):
                message = (
                    f"{call.label} was called {line_of(first, call)}; this op is `{OP_NAME}_1`"
                )
                yield Diagnostic(at(call), message)
            if call not in fetched:
                message = f"The op that {call.label} returns is never run"
                yield Diagnostic(at(call), message, self._fix(recipe, call))

    def _fix(self, recipe: Recipe, call: Call) -> Fix | None:
        run, node = recipe.call, fetched_operation(recipe)
        is_for_this_run = call.argument("train_op", 1) in recipe.needed
        if not node or not is_for_this_run or _repeats_in_one_graph(call):
            return None
        title, fresh = "Run the op that loops", Code("${fresh:iteration_op}")
        if name := run.spell(call):
            return Fix(title, (Replace(at(run, node), Code("${0}", (name,))),))
        if call.is_bare and paths.always_precedes(call, run) and call.frame is run.frame:
            edits = Assign(at(call, call.statement), fresh), Replace(at(run, node), fresh)
            return Fix(title, edits)
        return None


def _session(call: Call) -> Value | None:
    return call.argument("sess", 0)


def _repeats_in_one_graph(call: Call) -> bool:
    """Whether a loop holds the call but not the making of its session."""
    session = _session(call)
    made_in = set(session.within(Loop)) if isinstance(session, Call) else set()
    return any(loop not in made_in for loop in call.within(Loop))
