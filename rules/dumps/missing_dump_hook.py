from __future__ import annotations

from collections.abc import Iterator

from porter.analysis import insertion, paths
from porter.analysis.dataflow import ancestors
from porter.analysis.framework import Training
from porter.analysis.program import Program
from porter.analysis.trace import Branch, Call, Site
from porter.analysis.values import UNKNOWN
from porter.ascend.adapter import STARTS
from porter.ascend.adapter_edits import DORMANT
from porter.lint.editing import at, before, insert, text
from porter.lint.rule import Diagnostic, ProgramRule
from porter.rewrite.edits import Code, Edit, Fix, Replace
from porter.rules.dumps._own_hooks import has_own_hook, table
from porter.rules.dumps._placement import Target, can_be_named, place_for, target_of

_BUILDS = """keras.* slim.* mindspore.{nn,dataset,ops}.* tensorflow.{data,layers,nn,estimator}.*
    tensorflow.{Variable,get_variable,placeholder,Session,Graph} npu_bridge.NPU*"""
_AFTER_THE_SEEDS = 100


class MissingDumpHook(ProgramRule):
    """A model is trained with no hook that could dump its tensors.

    A hook of your own satisfies this rule: tfdbg_ascend, the adapter's `DumpConfig` or
    `enable_dump`, precision_tool, `tf_debug` or `TensorDump`. `porter verify` reads only porter's,
    and the setting `dump-hooks = "porter"` asks for that one as well.
    """

    code = "DMP001"
    name = "missing-dump-hook"
    why = "Without dumps, a wrong result on the NPU cannot be traced to the op that caused it."
    fix_safety = (
        "Safe: the hook is dormant. Unless `PORTER_DUMP_DIR` is set, nothing is imported and "
        "nothing runs, and the callbacks that are already there stay as they are."
    )
    source = "Huawei's guide to preparing .npy dumps."
    bad = (
        """
        import keras

        model = keras.Sequential([keras.layers.Dense(1)])
        model.compile("sgd", "mse")
        model.fit(x, y, callbacks=[keras.callbacks.EarlyStopping()])
        """,
        """
        import tensorflow as tf

        train_op = tf.train.AdamOptimizer().minimize(loss)
        with tf.Session() as sess:
            for _ in range(100):
                sess.run(train_op)
        """,
    )
    good = (
        """
        import os

        import keras

        model = keras.Sequential([keras.layers.Dense(1)])
        model.compile("sgd", "mse")
        if "PORTER_DUMP_DIR" in os.environ:
            import porter_runtime
            porter_runtime.add_dump_callback(model)
        model.fit(x, y)
        """,
    )

    def check(self, program: Program) -> Iterator[Diagnostic]:
        if self.options.dump_hooks == "any" and has_own_hook(program):
            return
        reported: set[object] = set()
        for training in (t for t in program.training if t.style != "other"):
            target = target_of(training)
            if target and _is_hooked(program, training.call, target):
                continue
            fix = _fix(program, training, target) if target else None
            call = target.site if target else training.call
            if (key := fix or call.node) not in reported:
                reported.add(key)
                yield Diagnostic(at(call), f"{call.label} trains with no dump hook", fix)


def _is_hooked(program: Program, call: Call, target: Target) -> bool:
    callbacks = set(program.calls("porter_runtime.DumpCallback"))
    if callbacks and not callbacks.isdisjoint(ancestors(call.inputs)):
        return True
    wanted = set(target.value.options)
    written = target.node and text(target.site, target.node)
    for hook in program.calls(table()["porter"]):
        given, node = hook.argument("model", 0) or UNKNOWN, hook.argument_node("model", 0)
        is_same_text = node and hook.frame is target.site.frame and text(hook, node) == written
        is_same = is_same_text or (UNKNOWN not in wanted and wanted <= set(given.options))
        if is_same and _comes_first(hook, call, target):
            return True
    return False


def _comes_first(hook: Call, call: Call, target: Target) -> bool:
    """Whether `hook` precedes `call` on every path, but for the guard that keeps it dormant."""
    needed = [paths.choice(b) for b in hook.within(Branch) if not paths.is_forced(b)][1:]
    sites = [site for site in (call, target.value) if isinstance(site, Site)]
    taken = {choice for site in sites for choice in paths.path_to(site).items()}
    return hook.index < call.index and taken.issuperset(needed)


def _fix(program: Program, training: Training, target: Target) -> Fix | None:
    takes_callbacks = training.style in ("keras", "mindspore-model")
    hook = DORMANT % ("add_dump_callback(%s)" if takes_callbacks else "add_dump_hook(%s)")
    edits: list[Edit]
    if found := place_for(training, target):
        edits = [insert(found[0], Code(hook % "${0}", (found[1],)), _AFTER_THE_SEEDS + 1)]
    elif target.node and can_be_named(training, target):
        name = "${fresh:estimator}" if training.style == "estimator" else "${fresh:model}"
        code = Code(f"{name} = ${{0}}\n{hook % name}", (text(target.site, target.node),))
        edits = [
            insert(before(target.site), code, _AFTER_THE_SEEDS + 1),
            Replace(at(target.site, target.node), Code(name)),
        ]
    else:
        return None
    if not program.calls("porter_runtime.start"):
        too_late = [*program.calls(f"{_BUILDS} {STARTS}")[:1], program.training[0].call]
        first = min(too_late, key=lambda call: call.index)
        place = insertion.preamble(program, first)
        edits.append(insert(place, Code(DORMANT % "start()"), _AFTER_THE_SEEDS, paragraph=True))
    return Fix("Insert a dormant dump hook", tuple(edits))
