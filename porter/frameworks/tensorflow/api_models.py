"""How the interpreter follows Estimators, the graph's collections and Keras's back end."""

from collections.abc import Iterator

from porter.analysis import names
from porter.analysis.api_tables import labels
from porter.analysis.interpreter import external
from porter.analysis.interpreter.library import Callee, models
from porter.analysis.interpreter.machine import Arguments, Machine, Node
from porter.analysis.trace import Call
from porter.analysis.values import (
    UNKNOWN,
    Computed,
    Const,
    Partial,
    Sequence,
    Symbol,
    Value,
    as_base,
    leaves,
)
from porter.frameworks.tensorflow.estimators import ESTIMATOR

_MODES = {"train": "TRAIN", "fit": "TRAIN", "train_and_evaluate": "TRAIN", "evaluate": "EVAL"}


@models("keras.backend.backend")
def _keras_backend(m: Machine, callee: Callee, a: Arguments, node: Node) -> Value:
    return Const("tensorflow")


@models("porter.vary_by_epoch", least=1)
def _vary_by_epoch(m: Machine, callee: Callee, a: Arguments, node: Node) -> Value:
    return Partial(a.args[0], wrapper=callee)


@models("tensorflow.estimator.Estimator.{train,fit,evaluate,predict,export_saved_model}")
@models("tensorflow.estimator.{train_and_evaluate,Estimator.export_savedmodel}")
def _run_estimator(m: Machine, callee: Callee, a: Arguments, node: Node) -> Value:
    """Run an Estimator's input functions and hooks, and then its model function."""
    call = external.emit(m, callee, a, node)
    m.followed.clear()
    holders = list(_holders(call))
    mode = _MODES.get(call.name, "PREDICT")
    named: dict[str, Value] = {"mode": names.symbol(f"tensorflow.estimator.ModeKeys.{mode}")}
    named.update((k, h.kwargs[k]) for h in holders for k in ("params", "config") if k in h.kwargs)
    holders.sort(key=lambda holder: holder.type == ESTIMATOR)
    for holder in [call, *holders]:
        external.call_back(m, call, leaves(*holder.args, *holder.kwargs.values()), named)
    return call


def _holders(call: Call) -> Iterator[Call]:
    for value in call.inputs:
        for holder in map(as_base, value.options):
            if isinstance(holder, Call) and labels("behaviour").get(holder.api) == "holds":
                yield holder
                if holder.name == "add_metrics":
                    yield from _holders(holder)


@models("tensorflow.{,Graph.}{add_to_collection,get_collection,get_collection_ref}")
def _use_collection(m: Machine, callee: Callee, a: Arguments, node: Node) -> Value:
    name = a.args[0] if a.args else a.kwargs.get("key") or a.kwargs.get("name", UNKNOWN)
    collection = _collection(m, name.api if isinstance(name, Symbol) else name.default)
    if callee.api.endswith("add_to_collection"):
        collection.absorb(*(value for value in a.values() if value is not name))
    return collection


@models("{tensorflow,slim}.losses.{softmax,sparse_softmax,sigmoid}_cross_entropy")
@models("{tensorflow,slim}.losses.{mean_squared_error,absolute_difference}")
@models("{tensorflow,slim}.losses.{add,hinge,huber,log,compute_weighted}_loss")
def _add_loss(m: Machine, callee: Callee, a: Arguments, node: Node) -> Value:
    loss = external.record(m, callee, a, node)
    _collection(m, "tensorflow.GraphKeys.LOSSES").absorb(loss)
    return loss


@models("{tensorflow,slim}.losses.{get_total_loss,get_losses}")
@models("slim.learning.create_train_op slim.optimize_loss")
@models("tensorflow.contrib.{training.create_train_op,layers.optimize_loss}")
def _gather(m: Machine, callee: Callee, a: Arguments, node: Node) -> Value:
    """A total loss depends on all the losses, and such a train op on all the update ops."""
    call = external.record(m, callee, a, node)
    key = "LOSSES" if ".losses." in callee.api else "UPDATE_OPS"
    call.absorb(_collection(m, f"tensorflow.GraphKeys.{key}"))
    return call


def _collection(m: Machine, key: object) -> Value:
    """One of the graph's collections, which may also hold what was not seen."""
    return m.collections.setdefault(key, Sequence("list", [Computed([])], exact=False))
