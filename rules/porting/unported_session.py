from collections.abc import Iterator

from porter.analysis.dataflow import ancestors
from porter.analysis.program import Program
from porter.analysis.trace import Call, With
from porter.analysis.values import leaves
from porter.ascend.packages import is_ported
from porter.ascend.porting import configs, npu_init
from porter.ascend.porting.routes import GRAPH_ROUTES, ROUTES, Route
from porter.frameworks.tensorflow.training import fetches
from porter.lint.editing import at
from porter.lint.rule import Diagnostic
from porter.rules.porting._examples import SESSION
from porter.rules.porting._rule import PortingRule

_IMPORT = "from npu_bridge.npu_init import npu_config_proto\n"


class UnportedSession(PortingRule):
    """A session's config does not select the NPU.

    This covers `Session`, `InteractiveSession`, the monitored sessions, `Supervisor` and the
    training and evaluation loops of slim.
    """

    code = "PORT001"
    name = "unported-session"
    routes = GRAPH_ROUTES
    why = "Without the adapter's `NpuOptimizer` in its config, a session runs on the host's CPU."
    fix_safety = (
        "Unsafe: the config is passed through `npu_config_proto`, and the script then needs the "
        "adapter. That helper also turns soft placement on, and remapping and XLA off."
    )
    source = "Huawei's guide to porting `sess.run` scripts, and `npu_init.py` in the adapter."
    bad = (
        SESSION % ("", "config=tf.ConfigProto(inter_op_parallelism_threads=2)"),
        """
        import tensorflow.compat.v1 as tf

        step = tf.train.AdamOptimizer().minimize(loss)
        with tf.train.MonitoredSession() as sess:
            sess.run(step)
        """,
    )
    good = (SESSION % (_IMPORT, "config=npu_config_proto()"),)

    def examine(self, program: Program, route: Route) -> Iterator[Diagnostic]:
        for config in configs.unported(program, "sessions"):
            call = config.call
            if is_ported(program) and _is_for_chores(program, call):
                continue
            if config.keyword != "session_creator":
                fix = configs.wrap(program, route, config, "npu_config_proto", "config_proto")
            elif config.value.default is None:
                helper = npu_init.name(route, "npu_config_proto")
                creator = f"${{tensorflow.compat.v1.train.ChiefSessionCreator}}(config={helper}())"
                fix = configs.fill(program, route, config, creator) if call.is_plain else None
            else:
                continue
            yield Diagnostic(at(call), f"{call.label} has no config for the NPU", fix)


def _is_for_chores(program: Program, opened: Call) -> bool:
    """Whether a plain session holds no model, like one that decodes images.

    The vendor's converter relies on its import to patch all but those that train.
    """
    if opened.api != "tensorflow.Session" or configs.passes_none_by_position(opened):
        return False
    sessions = {call for call in program.calls(opened.api) if call.node is opened.node}
    loaders = set(program.calls(ROUTES["variable-loaders"]))
    if npu_init.has_star_import(program):
        loaders = set(program.calls("keras.backend.set_session"))
    runs = [
        run
        for run in program.calls("*.run")
        if (fetched := fetches(run)) and not loaders.isdisjoint(ancestors([fetched]))
    ]
    for use in [*loaders, *runs, *(call for call, _ in program.training)]:
        given = [use.receiver, *use.args, *use.kwargs.values()]
        given += [scope.manager for scope in use.within(With)]
        if any(value and not sessions.isdisjoint(leaves(value)) for value in given):
            return False
    return True
