import ast
from collections.abc import Iterator
from typing import NamedTuple

from porter.analysis import insertion, paths, syntax
from porter.analysis.dataflow import ancestors
from porter.analysis.framework import Training
from porter.analysis.insertion import InsertionPoint
from porter.analysis.program import Program
from porter.analysis.trace import Branch, Call, Callback, Entry, Loop, Site, Trace, With
from porter.analysis.values import UNKNOWN, Instance, Value
from porter.ascend.dumpers import DUMPERS, adapter_dumps, sets_variable
from porter.ascend.startup import DORMANT, STARTS
from porter.lint.editing import after, at, before, insert, text
from porter.lint.rule import Diagnostic, ProgramRule
from porter.rewrite.edits import Code, Edit, Fix, Replace

_BUILDS = """keras.* slim.* mindspore.{nn,dataset,ops}.* tensorflow.{data,layers,nn,estimator}.*
    tensorflow.{Variable,get_variable,placeholder,Session,Graph} npu_bridge.NPU*"""
_AFTER_THE_SEEDS = 100
_STEPWISE = ("tape", "mindspore-loop")
"""Styles in which the call that trains is only the end of a step."""


class _Hookable(NamedTuple):
    """The object to hook, with its expression in the call `site` if it is written there."""

    value: Value
    site: Call
    node: ast.expr | None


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
        if self.options.dump_hooks == "any" and _has_own_hook(program):
            return
        reported: set[object] = set()
        for training in (t for t in program.training if t.style != "other"):
            target = _target_of(training)
            if target and _is_hooked(program, training.call, target):
                continue
            fix = _fix(program, training, target) if target else None
            call = target.site if target else training.call
            if (key := fix or call.node) not in reported:
                reported.add(key)
                yield Diagnostic(at(call), f"{call.label} trains with no dump hook", fix)


def _has_own_hook(trace: Trace) -> bool:
    """tfdbg_ascend dumps from the moment that it is imported."""
    return bool(
        "tfdbg_ascend" in trace.packages
        or trace.calls(f"{DUMPERS['objects']} {DUMPERS['calls']}")
        or any(adapter_dumps(trace))
        or sets_variable(trace, DUMPERS["variables"])
    )


def _is_hooked(program: Program, call: Call, target: _Hookable) -> bool:
    callbacks = set(program.calls("porter_runtime.DumpCallback"))
    if callbacks and not callbacks.isdisjoint(ancestors(call.inputs)):
        return True
    wanted = set(target.value.options)
    written = target.node and text(target.site, target.node)
    for hook in program.calls(DUMPERS["porter"]):
        given, node = hook.argument("model", 0) or UNKNOWN, hook.argument_node("model", 0)
        is_same_text = node and hook.frame is target.site.frame and text(hook, node) == written
        is_same = is_same_text or (UNKNOWN not in wanted and wanted <= set(given.options))
        if is_same and _comes_first(hook, call, target):
            return True
    return False


def _comes_first(hook: Call, call: Call, target: _Hookable) -> bool:
    """Whether `hook` precedes `call` on every path, but for the guard that keeps it dormant."""
    needed = [paths.choice(b) for b in hook.within(Branch) if not paths.is_forced(b)][1:]
    sites = [site for site in (call, target.value) if isinstance(site, Site)]
    taken = {choice for site in sites for choice in paths.path_to(site).items()}
    return hook.index < call.index and taken.issuperset(needed)


def _fix(program: Program, training: Training, target: _Hookable) -> Fix | None:
    takes_callbacks = training.style in ("keras", "mindspore-model")
    hook = DORMANT % ("add_dump_callback(%s)" if takes_callbacks else "add_dump_hook(%s)")
    edits: list[Edit]
    if found := _place_for(training, target):
        edits = [insert(found[0], Code(hook % "${0}", (found[1],)), _AFTER_THE_SEEDS + 1)]
    elif target.node and _can_be_named(training, target):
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


def _target_of(training: Training) -> _Hookable | None:
    call = training.call
    if training.style == "mindspore-loop":
        cells = [scope.by for scope in call.within(Callback) if _is_cell(scope.by)]
        call = next((cell for cell in reversed(cells) if isinstance(cell, Call)), call)
    func = call.callee_node
    if call.receiver:
        written = func.value if isinstance(func, ast.Attribute) and func.attr == call.name else None
        return _Hookable(call.receiver, call, func if call.name == "__call__" else written)
    keyword = "estimator" if training.style == "estimator" else "train_op"
    value = call.argument(keyword, 0) if call.name != "gan_train" else None
    return _Hookable(value, call, call.argument_node(keyword, 0)) if value else None


def _place_for(training: Training, target: _Hookable) -> tuple[InsertionPoint, str] | None:
    """Where the hook goes, and the target's name there."""
    for site in _candidates(training):
        if name := _name_at(site, target):
            return before(site), name
    maker = target.value
    if isinstance(maker, Call) and not _compiled(maker):
        match maker.statement:
            case ast.Assign(targets=[held, *_], value=maker.node) if syntax.is_reference(held):
                return after(maker), text(maker, held)
    return None


def _can_be_named(training: Training, target: _Hookable) -> bool:
    """Whether a target that is made in the training call can be given a line of its own."""
    is_whole_statement = getattr(target.site.statement, "value", None) is target.site.node
    return is_whole_statement and training.style in ("keras", "estimator", "mindspore-model")


def _candidates(training: Training) -> Iterator[Site]:
    """Statements that lead to the step, best first: before its loop, in plain Python code."""
    call = training.call
    chain: list[Site] = [call]
    while chain[-1].scope:
        chain.append(chain[-1].scope)
    start = max((chain.index(scope) for scope in _compiled(call)), default=0)
    if training.style == "session" and not any(_own_loops(call)):
        yield from _outer_loops(chain[start:])
    if training.style in _STEPWISE:
        loops = (i for i, site in enumerate(chain) if i > start and isinstance(site, Loop))
        start = next(loops, len(chain) - 1)
    steps = [
        site
        for site in chain[start:]
        if isinstance(site, Loop | Entry | Callback) or site is call
        if isinstance(site.node, ast.stmt) or syntax.is_always_evaluated(site.node, site.statement)
    ]
    near = [site for site in steps if site.frame is chain[start].frame]
    yield from reversed(near)
    if training.style in _STEPWISE or not near:
        yield from (site for site in steps if site not in near)


def _own_loops(call: Call) -> Iterator[Loop]:
    return (loop for loop in call.within(Loop) if loop.frame is call.frame)


def _outer_loops(chain: list[Site]) -> Iterator[Site]:
    """The loops of the nearest caller that has any, the outermost first."""
    loops = [site for site in chain if isinstance(site, Loop) and isinstance(site.node, ast.stmt)]
    return (loop for loop in reversed(loops) if loop.frame is loops[0].frame)


def _name_at(site: Site, target: _Hookable) -> str | None:
    node, call = target.node, target.site
    if node and syntax.is_reference(node) and site.statement is call.statement:
        return text(call, node)
    spellings = (
        text(user, held)
        for user, held in _mentions(target)
        if isinstance(held, ast.Name) and user.script is site.script
        if user.frame.holder(held.id) and site.reads_like(user, held)
    )
    return site.spell(target.value) or next(spellings, None)


def _mentions(target: _Hookable) -> Iterator[tuple[Site, ast.expr]]:
    """How the target is written in the call, and in calls of the overrides that lead to it."""
    if target.node:
        yield target.site, target.node
    for entry in target.site.within(Entry):
        match entry.node:
            case ast.Call(func=ast.Attribute(value=held, attr=target.site.name)):
                yield entry, held
            case _:
                return


def _compiled(site: Site) -> list[Site]:
    """The scopes around `site` in which a hook would be traced, or would run in mid-step."""
    tapes = (w for w in site.within(With) if w.manager.type == "tensorflow.GradientTape")
    traced = (scope for scope in site.within(Callback) if _is_traced(scope.by))
    return [*tapes, *traced]


def _is_traced(by: Value) -> bool:
    api = getattr(by, "api", "")
    is_framework = api.startswith(("tensorflow.", "mindspore.", "keras."))
    return _is_cell(by) or (is_framework and "deprecat" not in api)


def _is_cell(by: Value) -> bool:
    return isinstance(by, Call) and by.name == "__call__" and isinstance(by.receiver, Instance)
