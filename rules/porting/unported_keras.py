import ast
from collections.abc import Iterator

from porter.analysis.insertion import InsertionPoint
from porter.analysis.paths import always_precedes
from porter.analysis.program import Program
from porter.analysis.trace import Call, Site, With
from porter.ascend import dump_callback, startup
from porter.ascend.packages import is_ported
from porter.ascend.porting import npu_init
from porter.ascend.porting.routes import GRAPH_ROUTES, ROUTES, Route
from porter.frameworks.tensorflow.graphs import GRAPH_RESETS, entered_graph
from porter.lint.editing import after, at, insert
from porter.lint.rule import Diagnostic
from porter.rewrite.edits import Code, Fix
from porter.rules.porting._examples import KERAS
from porter.rules.porting._rule import PortingRule

_HELPER = "set_keras_session_npu_config"


class UnportedKeras(PortingRule):
    """Keras in graph mode is left to open a session of its own.

    It does so at first, after each `clear_session`, and in each new graph.
    """

    code = "PORT003"
    name = "unported-keras"
    routes = GRAPH_ROUTES
    why = "The session that Keras opens for itself runs on the host's CPU."
    fix_safety = (
        "Unsafe: `set_keras_session_npu_config()` is called before the model is built, and the "
        "script then needs the adapter."
    )
    source = "Huawei's guide to porting Keras scripts, and `npu_init.py` in the adapter."
    bad = (
        """
        import tensorflow as tf

        tf.set_random_seed(1)
        for units in (8, 16):
            tf.keras.backend.clear_session()
            model = tf.keras.Sequential([tf.keras.layers.Dense(units)])
            model.compile("sgd", "mse")
            model.fit(x, y)
        """,
    )
    good = (KERAS % f"from npu_bridge.npu_init import {_HELPER}\n\n{_HELPER}()",)

    def examine(self, program: Program, route: Route) -> Iterator[Diagnostic]:
        # The converter adds the session only under a main guard, and else relies on its import.
        if npu_init.has_star_import(program) and "__main__" not in program.script.text:
            return
        uses = [call for call, style in program.training if style == "keras"]
        if not is_ported(program):
            uses += program.calls("keras.backend.get_session")
        first_uses: dict[InsertionPoint, Call] = {}
        for use in uses:
            for place in _places_without_session(program, use):
                first_uses.setdefault(place, use)
        for place, use in first_uses.items():
            message = f"{use.label} runs in a session with no config for the NPU"
            yield Diagnostic(at(use), message, _fix(program, route, place))


def _places_without_session(program: Program, use: Call) -> Iterator[InsertionPoint]:
    """Going back from `use`: each point at which Keras has no session and none is set later."""
    scopes = list(use.within(With))
    if any(option.type == "tensorflow.Session" for s in scopes for option in s.manager.options):
        return
    setters = [
        call
        for call in program.calls(ROUTES["keras-session-setters"])
        if always_precedes(call, use) or (is_ported(program) and call.index < use.index)
    ]
    set_at = max((call.index for call in setters), default=-1)
    resets: list[Site] = [*program.calls(GRAPH_RESETS)]
    resets += [scope for scope in scopes if entered_graph(scope.manager)]
    for reset in sorted(resets, key=lambda site: -site.index):
        if set_at < reset.index <= use.index:
            block = reset.statement.body if isinstance(reset.statement, ast.With) else None
            yield InsertionPoint(reset.script, block[0]) if block else after(reset)
            if always_precedes(reset, use) or isinstance(reset, With):
                return
    if not setters:
        yield startup.after_set_up(program)


def _fix(program: Program, route: Route, place: InsertionPoint) -> Fix:
    """The helper tells only the Keras inside TensorFlow 1, so any other is told as well."""
    template = npu_init.name(route, _HELPER) + "()"
    if route is not Route.BRIDGE:
        template = f"${{tensorflow.compat.v1.keras.backend.set_session}}({template})"
    elif "keras" in program.packages:
        template = f"${{keras.backend.set_session}}({template})"
    is_start = place == startup.after_set_up(program)
    edit = insert(place, Code(template), startup.BEFORE_THE_SEEDS, paragraph=is_start)
    edits = (edit, *npu_init.prerequisites(program, route, place))
    if is_start:
        edits += dump_callback.start_by(program, place)
    return Fix("Give Keras a session on the NPU", edits, safe=False)
