"""Follows the script as it builds and runs its step. The other adapters say where a step is."""

from __future__ import annotations

import functools
from contextlib import contextmanager
from typing import Any, Callable, Iterable, Iterator

from .... import recording
from ....lazy_modules import tf
from ....patching import patch, patch_function, replaced
from ....replay.trace import Capture
from .. import internals, private_names, strategies
from . import backward, capture, exchanges, function_gradients, scopes, variables
from .calls import TraceBuilder
from .capture import FunctionTrace
from .listening import Listener
from .scopes import Scope
from .variables import Snapshot, Variable


class _State(Listener):
    snapshot: Snapshot | None = None


_state = _State()


def is_on() -> bool:
    return recording.current().settings.traces


def install() -> None:
    if is_on():
        internals.release().require(private_names.for_tracing())
        scopes.install()
        variables.install(_on_variable)
        gradients = internals.module("ops.gradients_util")
        patch_function(gradients._GradientsHelper, backward.on_gradients)
        patch(gradients, "_AggregatedGrads", backward.on_sum)
        patch(tf.GradientTape, "gradient", _on_gradient)
        patch(internals.function_class(), "_call_flat", _on_call)
        patch(internals.module("ops.custom_gradient"), "_eager_mode_decorator", _on_custom_gradient)
        patch(internals.module("framework.ops")._EagerTensorBase, "_copy_nograd", _on_copy)
        threads = internals.module("distribute.mirrored_run", "distribute.mirrored_strategy")
        patch(threads._MirroredReplicaThread, "__init__", _on_replica)
        patch(scopes.replica_context(), "merge_call", _on_merge)


def is_following() -> bool:
    """Whether the ops that are made now may become a part of a trace."""
    return bool(_state.log) or not tf.executing_eagerly()


def run_in(scope: Scope, code: Callable[[], Any], flatten: Callable[[Any], list[Any]]) -> Any:
    """Run a layer or an optimizer. `flatten` gives the tensors in its result."""
    with scopes.within(scope):
        result = code()
    scope.results = flatten(result)
    if _state.log and scope.graph is None:
        _state.log.leave(scope)
    return result


def note_exchanges(found: Iterable[exchanges.Exchange]) -> None:
    """Say that some tensors are reductions of others over replicas."""
    for exchange in found if is_on() else ():
        if not variables.is_eager(exchange.received[0]):
            exchanges.kept_on(exchange.received[0].graph).append(exchange)
        elif _state.log:
            with _state.log.guarded():
                _state.log.add_exchange(exchange)


def begin_eager(is_training: Callable[[], bool] = lambda: True) -> None:
    """Log this thread's eager ops from now on. `is_training` tells if they surely are a step's."""
    if is_on():
        _state.begin(is_training)


def end_eager() -> None:
    _state.end()


def is_logging() -> bool:
    return _state.log is not None


def capture_eager(weights: Iterable[Any] | None = None) -> Capture | str | None:
    """The trace of the update of some variables, or of all that have got a gradient."""
    found = _state.log
    if found is None:
        return "its ops ran out of porter's sight" if is_on() else None
    if not found.failure:
        with found.guarded():
            changed = capture.trained(found.log) if weights is None else variables_of(weights)
            trace = TraceBuilder(found.log).build(
                changed, found.apart_from_losses() if weights else ()
            )
            return capture.of_eager(trace, found.log, found.snapshot, {})
    return found.failure


def variables_of(weights: Iterable[Any]) -> list[Variable]:
    with tf.init_scope():  # In a graph, a mirrored variable has no handle of its own.
        handles = [backward.handle_of(strategies.copy_of(weight, 0)) for weight in weights]
    return list(filter(None, map(variables.of_handle, handles)))


@contextmanager
def whole_step() -> Iterator[Callable[[], FunctionTrace | Capture | str | None]]:
    """Encloses code that runs or builds a step. Afterwards, the function gives its trace."""
    if not is_on():
        yield lambda: None
    elif not tf.executing_eagerly():
        yield functools.partial(FunctionTrace, tf.compat.v1.get_default_graph(), is_whole=True)
    else:
        begin_eager()
        try:
            yield lambda: found
            found = capture_eager()
        finally:
            end_eager()


@contextmanager
def reading_state() -> Iterator[Snapshot]:
    """Read the variables of each function just before it runs, since its trace may create some."""
    with replaced(_state, "snapshot", Snapshot()):
        assert _state.snapshot
        yield _state.snapshot


def _on_gradient(derive: Any, tape: Any, target: Any, sources: Any, *args: Any, **kw: Any) -> Any:
    log, owner = _state.log if tf.executing_eagerly() else None, scopes.owner(scopes.thread.scope)
    is_followed = is_following() and not (owner and owner.kind == "backward")
    if not is_followed or all(backward.handle_of(it) is None for it in tf.nest.flatten(sources)):
        return derive(tape, target, sources, *args, **kw)

    def run(target: Any, sources: Any) -> Any:
        return derive(tape, target, sources, *args, **kw)

    graph = None if log else tf.compat.v1.get_default_graph()
    between = log.between_calls() if log else backward.between_calls(tf.nest.flatten(target), graph)
    result, marked = backward.on_tape(run, target, sources, between)
    if log:
        with log.guarded():
            log.add_pass(marked)
    else:
        backward.passes_of(graph).append(marked)
    return result


def _on_call(call: Callable[..., Any], function: Any, inputs: Any, *args: Any, **kw: Any) -> Any:
    if (_state.log or _state.snapshot) and tf.executing_eagerly():
        captured = args[0] if args else kw.get("captured_inputs", ())
        given = [getattr(it, "handle", it) for it in (*inputs, *captured)]
        if _state.log:
            _state.log.read_new(given)
        if _state.snapshot:
            _state.snapshot.take(given)
    if is_following():  # Old releases take a graph apart once its function is gone.
        function.graph._porter_owner = function

    def run(chosen: Any) -> Any:
        with replaced(scopes.thread, "callee", function.graph):
            return call(chosen, inputs, *args, **kw)

    owner = scopes.owner(scopes.thread.scope) if is_following() else None
    is_in_pass = owner and owner.kind == "backward"
    return function_gradients.run(run, function) if is_in_pass else run(function)


def _on_custom_gradient(decorate: Callable[..., Any], function: Any, *args: Any, **kw: Any) -> Any:
    result = decorate(function, *args, **kw)
    if _state.log:
        _state.log.join(tf.nest.flatten(result), tf.nest.flatten([args, kw]))
    return result


def _on_variable(handle: Any) -> None:
    if _state.log:
        _state.log.read_new([handle])


def _on_copy(copy: Callable[..., Any], tensor: Any, *args: Any, **kwargs: Any) -> Any:
    """A move to another device, which no op reports. So is `tf.identity` in TensorFlow 1."""
    result = copy(tensor, *args, **kwargs)
    if _state.log and tf.executing_eagerly():
        _state.log.on_op("Identity", [tensor], ("T", tensor.dtype.as_datatype_enum), [result])
    return result


def _on_replica(initialize: Callable[..., None], thread: Any, *args: Any, **kwargs: Any) -> None:
    initialize(thread, *args, **kwargs)
    thread.main_fn = _state.in_this_team(thread.main_fn)


def _on_merge(merge: Callable[..., Any], replica: Any, merge_fn: Any, *args: Any, **kw: Any) -> Any:
    return merge(replica, _state.in_this_team(merge_fn) if _state.log else merge_fn, *args, **kw)
