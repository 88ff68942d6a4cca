import ast
from collections.abc import Iterator
from itertools import count

from porter.analysis.api_tables import is_call
from porter.analysis.paths import agree, path_to
from porter.analysis.program import Program
from porter.analysis.randomness.sources import RandomSource, find_sources
from porter.analysis.trace import Branch, Call, Loop
from porter.analysis.values import Const, Flag, Value
from porter.frameworks.tensorflow.graphs import default_graph
from porter.lint.editing import at, line_of
from porter.lint.rule import Diagnostic, ProgramRule
from porter.rewrite.edits import Code, Fix, Replace


class SharedSeed(ProgramRule):
    """Two initializers have the same seed, so layers of one shape start with equal weights.

    This is what is left when `seed=` is pasted into every layer. The runs repeat, but the model is
    no longer the one that was designed. One global seed is enough.
    """

    code = "RND016"
    name = "shared-seed"
    severity = "warning"
    why = "Cloned layers train worse, and hide tensors that were swapped in the port."
    fix_safety = "Unsafe: each initializer gets a seed of its own, but the clones may be intended."
    source = "Observed on TensorFlow 1.15, 2.15 and 2.22."
    bad = (
        """
        import keras
        from keras import initializers, layers

        model = keras.Sequential([
            layers.Dense(4, kernel_initializer=initializers.GlorotUniform(seed=7)),
            layers.Dense(4, kernel_initializer=initializers.GlorotUniform(seed=7)),
        ])
        model.fit(x, y)
        """,
    )
    good = (
        """
        import keras
        from keras import initializers, layers

        model = keras.Sequential()
        for number in range(2):
            model.add(layers.Dense(4, kernel_initializer=initializers.HeNormal(seed=7 + number)))
        model.fit(x, y)
        """,
        """
        import sys
        import tensorflow as tf

        def weights():
            if "--uniform" in sys.argv:
                return tf.get_variable("w", [4], initializer=tf.random_uniform_initializer(seed=7))
            return tf.get_variable("w", [4], initializer=tf.random_normal_initializer(seed=7))

        with tf.variable_scope("shared", reuse=tf.AUTO_REUSE):
            loss = weights() * weights()
        tf.Session().run(tf.train.AdamOptimizer().minimize(loss))
        """,
    )

    def check(self, program: Program) -> Iterator[Diagnostic]:
        groups: dict[tuple[object, object], list[RandomSource]] = {}
        for source, seed in _seeded_weights(program):
            key = seed.default if type(seed) is Const else seed
            groups.setdefault((key, default_graph(source.moment)), []).append(source)
        taken = {key for key, _ in groups if isinstance(key, int)}
        for sources in groups.values():
            yield from _reports(program, sources, taken)


def _seeded_weights(program: Program) -> Iterator[tuple[RandomSource, Value]]:
    """Each use of a seeded initializer, and each seeded op that a variable starts from."""
    variables = program.calls("tensorflow.Variable tensorflow.get_variable")
    initial = {option for call in variables for value in call.inputs for option in value.options}
    for source in find_sources(program):
        if not source.seed or not (source.kind == "initializer" or source.call in initial):
            continue
        users = [source] if source.moment is not source.call else _per_layer(program, source)
        yield from ((user, source.seed) for user in users)


def _per_layer(program: Program, source: RandomSource) -> list[RandomSource]:
    layers = program.calls("keras.layers.*")
    users = [layer for layer in layers if any(source.call in v.options for v in layer.inputs)]
    return [source._replace(moment=layer) for layer in users] or [source]


def _reports(
    program: Program, sources: list[RandomSource], taken: set[int]
) -> Iterator[Diagnostic]:
    reported: set[ast.AST] = set()
    for index, source in enumerate(sources):
        call, path = source.call, path_to(source.moment)
        twin = next(
            (s for s in sources[:index] if _is_clone(s, source) and agree(path_to(s.moment), path)),
            None,
        )
        if call.node in reported or not (twin or _repeats_in_a_loop(source)):
            continue
        reported.add(call.node)
        if twin and twin.call.node is not call.node:
            where = line_of(twin.call, call)
            message = f"{call.label} has the same seed as the initializer {where}"
            fix = _fix(source, len(reported), taken)
        else:
            message, fix = f"{call.label} gives several layers one seed", None
        yield Diagnostic(at(call), message, fix, summed=call.script is not program.script)


def _is_clone(first: RandomSource, second: RandomSource) -> bool:
    """A second pass through `get_variable` may only be fetching the variable of the first."""
    if _are_alternatives(first.call, second.call):
        return False
    return first.moment.node is not second.moment.node or is_call(first.call, "keras.*")


def _are_alternatives(first: Call, second: Call) -> bool:
    """Whether one `if` chooses between them, which is likely to choose alike each time."""
    arms = {branch.node: branch.arm for branch in first.within(Branch)}
    return first.frame.function is second.frame.function and any(
        arms.get(branch.node, branch.arm) != branch.arm
        for branch in second.within(Branch)
        if branch.frame is second.frame
    )


def _repeats_in_a_loop(source: RandomSource) -> bool:
    """Whether a model is stacked in a loop, with a seed that no pass changes."""
    loop = next(source.moment.within(Loop), None)
    if not (loop and loop.frame is source.moment.frame and is_call(source.call, "keras.*")):
        return False
    return isinstance(source.seed, Const | Flag)


def _fix(source: RandomSource, offset: int, taken: set[int]) -> Fix | None:
    call, seed = source.call, source.seed
    if not (seed and call.is_plain and isinstance(call.node, ast.Call)):
        return None
    written = [*call.node.args, *(keyword.value for keyword in call.node.keywords)]
    node = written[[*call.args, *call.kwargs.values()].index(seed)]
    if isinstance(node, ast.BinOp):
        return None  # Two programs that share the code could raise each other's seeds for ever.
    if type(seed) is Const and isinstance(seed.default, int):
        offset = next(n for n in count(1) if seed.default + n not in taken)
        taken.add(seed.default + offset)
    code = str(seed.default + offset) if isinstance(node, ast.Constant) else f"${{it}} + {offset}"
    edit = Replace(at(call, node), Code(code))
    return Fix("Give each initializer its own seed", (edit,), safe=False)
