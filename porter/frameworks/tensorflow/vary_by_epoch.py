"""The function that `fix` adds to a script, to keep the random ops of a dataset going."""

import ast
import re

from porter.analysis import syntax
from porter.analysis.api_tables import listed
from porter.analysis.insertion import InsertionPoint
from porter.analysis.trace import Call, Callback
from porter.lint.editing import at, insert
from porter.rewrite.edits import Code, Edit, Replace
from porter.source.document import Script, Span

VARY_BY_EPOCH = "vary_by_epoch"
# The seeds come from an iterator and not from a `tf.random.Generator`. That would be a variable,
# which a traced function may not make, and which would set up the devices if made on import.
_DEFINITION = f'''\
def {VARY_BY_EPOCH}(op, paired=False):
    """Wrap a random op of a dataset, which a seed would otherwise restart in every epoch."""
    import inspect
    import os

    import tensorflow.compat.v2 as tf

    name = "stateless_" + op.__name__.replace("_v2", "")
    modules = tf.image, tf.random, tf.random.experimental, getattr(tf.nn, "experimental", None)
    forms = [getattr(m, n, None) for m in modules for n in (name, name.replace("random_", ""))]
    stateless = hasattr(tf.data.Dataset, "random") and next(filter(None, forms), None)

    @tf.autograph.experimental.do_not_convert
    def draw(*args, **kwargs):
        graph = tf.compat.v1.get_default_graph()
        given = dict(zip(inspect.signature(op).parameters, args), **kwargs)
        if not graph.building_function:
            return op(**given)
        if stateless and tf.compat.v1.executing_eagerly_outside_functions():
            with tf.init_scope(), tf.device("CPU"):
                seeds = iter(tf.data.Dataset.random(given.pop("seed", None)).batch(2))
            graph.add_to_collection("seeds", seeds)  # Keeps them alive from epoch to epoch.
            return stateless(seed=seeds.get_next(), **given)
        if "PORTER_DUMP_DIR" not in os.environ:
            graph.seed = None  # An old TensorFlow can only vary the op by leaving it unseeded.
            if not paired:  # A mask must still get the same draws as its image.
                given.pop("seed", None)
        return op(**given)

    return draw'''
_MENTIONS_AN_OP = re.compile(r"random[._](?!seed|set_seed)|distorted|dropout|truncated_normal")


def is_wrapped(op: Call) -> bool:
    return isinstance(op.scope, Callback) and op.scope.api.startswith("porter.")


def wrap(op: Call, is_paired: bool) -> tuple[Edit, ...]:
    """The edits that pass `op` through the function, and define that. None if it cannot be done."""
    name = op.written.rpartition(".")[2]
    has_old_argument = not op.kwargs.keys().isdisjoint(("keep_prob", "seed2"))
    is_old = name.endswith("multinomial") or (op.name == "dropout" and ".v1." in op.written)
    if not name or op.api not in listed("stateless-ops") or is_old or has_old_argument:
        return ()
    if not (mentions := _mentions(op, name)):
        return ()
    wrapped = Code(f"{VARY_BY_EPOCH}(${{it}}{', paired=True' if is_paired else ''})")
    edits: list[Edit] = [Replace(at(op, node), wrapped) for node in mentions]
    body = op.script.tree.body
    if not any(getattr(statement, "name", None) == VARY_BY_EPOCH for statement in body):
        line = min(node.lineno for node in mentions)
        first = next(s for s in body if (s.end_lineno or 0) >= line or _may_draw(op.script, s))
        place = InsertionPoint(op.script, first)
        edits.append(insert(place, Code(_DEFINITION), 200, paragraph=True))
    return tuple(edits)


def _may_draw(script: Script, statement: ast.stmt) -> bool:
    is_code = not (syntax.is_import(statement) or syntax.is_text(statement))
    return is_code and bool(_MENTIONS_AN_OP.search(script.segment(Span.of(statement))))


def _mentions(op: Call, name: str) -> list[ast.expr]:
    """Where the script names the op: in its call, or else where it hands the op on as a value."""
    written = op.callee_node or op.node
    if isinstance(written, ast.expr) and syntax.is_named(written, name):
        return [written]
    nodes = list(ast.walk(op.script.tree))
    calls = [node for node in nodes if isinstance(node, ast.Call)]
    taken = {call.func for call in calls} | {
        arg for call in calls if getattr(call.func, "id", "") == VARY_BY_EPOCH for arg in call.args
    }
    attributes = (node for node in nodes if isinstance(node, ast.Attribute))
    return [node for node in attributes if node.attr == name and node not in taken]
