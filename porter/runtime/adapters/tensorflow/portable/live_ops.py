"""Lists the random ops of every graph that runs: a session's, a function's or a dataset's.

An op carries its line as an attribute, which stays with it when TensorFlow turns its graph into a
function definition, or copies it.
"""

from __future__ import annotations

import functools
import json
import re
import weakref
from typing import Any, Callable, Iterable, Iterator

from .... import recording
from ....lazy_modules import tf
from ....patching import patch
from ....sources import Source
from .. import internals
from ..frames import layer_source
from ..graph import ops
from ..graph.subgraph import Subgraph, in_order, reach

_SOURCE = "_porter_source"
_PINNED = "_porter_pinned"
_RANDOM = re.compile(
    r"Random|Shuffle(?!Channel)|TruncatedNormal|Multinomial|Stateful(Uniform|Standard)|Drop[Oo]ut"
    r"|(?<!^All)CandidateSampler|SampleDistorted|Fractional...Pool$|Sampling|Skipgram|NegTrain"
    r"|^CudnnRNN(V.)?$"
)
_BOOKKEEPING = re.compile(r"GetKeyCounter|GetAlg|SeedGenerator|DoMask")

_listed: weakref.WeakKeyDictionary[Any, set[object]] = weakref.WeakKeyDictionary()


def install() -> None:
    patch(tf.Graph, "_create_op_internal", _create_op)
    internals.patch_runs(_run_session)
    patch(internals.session_class(), "_make_callable_from_options", _make_callable)
    patch(internals.function_class(), "_call_flat", _call_function)
    datasets = internals.module("data.ops.structured_function", "data.ops.dataset_ops")
    patch(datasets.StructuredFunctionWrapper, "__init__", _add_stage)


def draws_numbers(op_type: str) -> bool:
    """Datasets are left out: they run on the host, and `data` pins the seeds of all new ones."""
    return _may_be_live(op_type) and "Dataset" not in op_type and "CudnnRNN" not in op_type


def pin(op: Any, seed: int) -> None:
    """Give an op of the host's input pipeline fixed seeds, and take it off the list."""
    internals.set_attributes(op, seed=seed, seed2=seed, **{_PINNED: 1})


@functools.lru_cache(maxsize=None)
def _may_be_live(op_type: str) -> bool:
    return bool(_RANDOM.search(op_type)) and not _BOOKKEEPING.search(op_type)


def _is_live(node: Any) -> bool:
    if not _may_be_live(node.op) or _PINNED in node.attr:
        return False
    if node.op.startswith("CudnnRNN"):
        return bool("dropout" in node.attr and node.attr["dropout"].f)
    return draws_numbers(node.op) or _SOURCE not in node.attr


def _create_op(create: Callable[..., Any], *args: Any, **kwargs: Any) -> Any:
    op = create(*args, **kwargs)
    if _may_be_live(op.type) and _SOURCE not in op.node_def.attr:
        internals.set_attributes(op, **{_SOURCE: json.dumps(layer_source() or ops.source_of(op))})
    return op


def _run_session(run: Callable[..., Any], given: internals.SessionRun) -> Any:
    _list(given.session.graph, [*given.targets, *given.fetches], ops.feeds_by_name(given.feeds))
    return run(*given)


def _make_callable(make: Callable[..., Any], session: Any, options: Any) -> Any:
    """This is how Keras runs a session."""
    links = options.tensor_connection
    names = [*options.fetch, *options.target, *(link.from_tensor for link in links)]
    fed = [*options.feed, *(link.to_tensor for link in links)]
    _list(session.graph, list(map(session.graph.as_graph_element, names)), fed)
    return make(session, options)


def _call_function(call: Callable[..., Any], *args: Any, **kwargs: Any) -> Any:
    if args[0].graph not in _listed and tf.executing_eagerly():
        _list_function(args[0].graph)
    return call(*args, **kwargs)


def _add_stage(initialize: Callable[..., None], *args: Any, **kwargs: Any) -> None:
    initialize(*args, **kwargs)
    if tf.executing_eagerly():
        _list_function(args[0].function.graph)


def _list_function(graph: Any) -> None:
    _list(graph, [*graph.outputs, *graph.control_outputs], ())


def _list(graph: Any, wanted: list[Any], feeds: Iterable[str]) -> None:
    fed = frozenset(feeds)
    key = frozenset(item.name for item in wanted), fed
    done = _listed.setdefault(graph, set())
    if key in done:
        return
    done.add(key)
    seen: set[str] = set()
    for op in in_order(Subgraph(wanted, fed).ops):
        for node in _nodes(graph, op.node_def, seen) if op.type != "Const" else ():
            if _is_live(node):
                line = json.loads(node.attr[_SOURCE].s) if _SOURCE in node.attr else None
                source = Source(*line) if line else ops.source_of(op)
                recording.current().live_random_op(node.op, node.name, source)


def _nodes(graph: Any, node: Any, seen: set[str]) -> Iterator[Any]:
    """A node, and those that run in the functions that it calls."""
    yield node
    for definition in ops.called(graph, node):
        if definition.signature.name not in seen:
            seen.add(definition.signature.name)
            for inner in _needed(definition):
                yield from _nodes(graph, inner, seen)


def _needed(definition: Any) -> list[Any]:
    def names(references: Iterable[str]) -> list[str]:
        return [reference.lstrip("^").partition(":")[0] for reference in references]

    inputs = {node.name: names(node.input) for node in definition.node_def}
    results = names([*definition.ret.values(), *definition.control_ret.values()])
    needed = reach(results, lambda name: inputs.get(name, ()))
    return [node for node in definition.node_def if node.name in needed]
