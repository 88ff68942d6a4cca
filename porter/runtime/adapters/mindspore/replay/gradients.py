"""Sees the script take gradients in a replay, and gives each of them the value that computes it."""

from __future__ import annotations

import functools
import itertools
import weakref
from typing import Any, Callable, NamedTuple, Sequence

from mindspore import Tensor, ops

from ....patching import patch
from ....replay.trace import Value
from .. import device
from ..channel import leaves
from . import following
from .backward import BackwardPass, CustomGradient
from .nodes import substituted
from .tape import Tape, data, new_value
from .tracing import tracing


class _Forward(NamedTuple):
    """A run of a function that is to be differentiated."""

    start: int
    """The place of its first node on the tape."""
    arguments: list[list[Value]]
    end: int = 0
    outputs: Sequence[list[Value]] = ()


_forwards: weakref.WeakKeyDictionary[Tape, dict[int, _Forward]] = weakref.WeakKeyDictionary()


def follow_gradients() -> None:
    executor = type(device.compiler_api._pynative_executor)
    patch(executor, "new_graph", _begin)
    patch(executor, "end_graph", _end)
    patch(executor, "grad", _differentiate)
    patch(executor, "call_custom_bprop", _customize)
    patch(Tensor, "register_hook", _hook)


def _values(tape: Tape, value: Any) -> list[Value]:
    with following.setting("is_paused", True):
        return [tape.value(tensor) for _, tensor in leaves(value)]


def _begin(
    begin: Callable[..., Any], executor: Any, function: Any, *args: Any, **kwargs: Any
) -> Any:
    found = following.current()
    if found:
        arguments = [_values(found[0], it) for it in (*args, *kwargs.values())]
        _forwards.setdefault(found[0], {})[id(function)] = _Forward(len(found[0].nodes), arguments)
    return begin(executor, function, *args, **kwargs)


def _end(
    end: Callable[..., Any], executor: Any, function: Any, output: Any, *args: Any, **kwargs: Any
) -> Any:
    found = following.current()
    forwards = _forwards.get(found[0], {}) if found else {}
    if found and id(function) in forwards:
        parts = output if isinstance(output, (tuple, list)) else [output]
        outputs = [_values(found[0], part) for part in parts]
        forwards[id(function)] = forwards[id(function)]._replace(
            end=len(found[0].nodes), outputs=outputs
        )
    return end(executor, function, output, *args, **kwargs)


def _differentiate(
    run: Callable[..., Any],
    executor: Any,
    function: Any,
    maker: Any,
    weights: Any,
    positions: Any,
    *args: Any,
) -> Any:
    """`args` end with the gradients of the outputs, if those are given."""
    found = following.current()
    with following.setting("is_paused", True):
        result = run(executor, function, maker, weights, positions, *args)
    gradients = [tensor for _, tensor in leaves(result)]
    for gradient in gradients:
        data.set(gradient, True)
    forward = _forwards.get(found[0], {}).get(id(function)) if found else None
    if not (found and forward):
        return result
    tape = found[0]
    tape.is_differentiated = True
    parameters = [it for _, it in leaves(weights)] if maker.get_by_list else []
    wanted = [*_chosen(forward.arguments, maker, positions), *_values(tape, parameters)]
    nodes = tape.nodes[forward.start : forward.end]
    # A graph may compute gradients that nothing needs, so only an inner pass leaves those out.
    is_inner = any(not it.outputs for it in _forwards[tape].values())
    read = (value for node in nodes for value in node.inputs if tape.is_variable(value))
    backward = BackwardPass(tape, nodes, wanted if is_inner else [*wanted, *read])
    parts = forward.outputs[:1] if getattr(maker, "has_aux", False) else forward.outputs
    seeds = _values(tape, args[-1]) if maker.sens_param else []
    for number, output in enumerate(value for part in parts for value in part):
        backward.seed(output, seeds[number] if number < len(seeds) else None)
    backward.run()
    if [it.shape for it in wanted] == [tuple(it.shape) for it in gradients]:
        for value, gradient in zip(wanted, gradients):
            tape.bind(gradient, backward.gradient(value))
        tape.note_gradients(parameters, gradients[len(gradients) - len(parameters) :])
    return result


def _chosen(arguments: list[list[Value]], maker: Any, positions: Sequence[int]) -> list[Value]:
    if getattr(maker, "get_by_position", False):
        arguments = [arguments[position] for position in positions]
    elif not maker.get_all:
        arguments = [] if maker.get_by_list else arguments[:1]
    return [value for argument in arguments for value in argument]


def _customize(
    call: Callable[..., Any], executor: Any, cell: Any, output: Any, *args: Any, **kwargs: Any
) -> Any:
    """A cell with a `bprop` has run."""
    found = following.current()
    with following.setting("is_paused", True):
        result = call(executor, cell, output, *args, **kwargs)
    if found:
        arguments = (*args, *kwargs.values())

        def bprop(gradients: Any) -> Any:
            given = cell.bprop(*arguments, output, gradients)
            parts = given if isinstance(given, tuple) else (given,)
            return [[it for _, it in leaves(part)] for part in parts]

        _add_custom(found, output, result, arguments, bprop)
    return result


def _hook(register: Callable[..., Any], tensor: Any, hook: Callable[..., Any]) -> Any:
    found = following.current()
    if found and found[0].value(tensor).node:

        def changed(gradient: Any) -> Any:
            result = hook(gradient)
            return [[gradient if result is None else result]]

        _add_custom(found, tensor, tensor, (tensor,), changed)
    return register(tensor, hook)


def _add_custom(
    found: Any, output: Any, result: Any, arguments: Sequence[Any], bprop: Callable[[Any], Any]
) -> None:
    """The script goes on with `result`. `bprop` gives a list of gradients for each argument."""
    tape, parent = found
    before, read = _values(tape, output), [_values(tape, it) for it in arguments]
    held = [(it, tape.value(it)) for _, it in leaves((arguments, output))]
    after = [tape.bind(tensor, new_value(tensor)) for _, tensor in leaves(result)]
    differentiate = functools.partial(_follow_bprop, tape, bprop, output, held, read)
    inputs = [*before, *(value for values in read for value in values)]
    tape.add_op(CustomGradient(inputs, after, differentiate), parent, tracing.is_within_layer)


def _follow_bprop(
    tape: Tape,
    bprop: Callable[[Any], Any],
    output: Any,
    held: list[tuple[Any, Value]],
    read: list[list[Value]],
    incoming: list[Value | None],
) -> list[Value | None]:
    """Run it once more, on tensors that stand for the gradients."""
    later = [(tensor, tape.value(tensor)) for tensor, _ in held]
    gradients = iter(incoming)

    def stand_in(tensor: Any) -> Any:
        gradient = next(gradients)
        if gradient is None:
            return ops.zeros_like(tensor)
        with following.setting("is_paused", True):
            ones = ops.ones_like(tensor)
        tape.bind(ones, gradient)
        return ones

    for tensor, value in held:
        tape.bind(tensor, value)
    with following.setting("is_backward", True):
        parts = bprop(substituted(output, stand_in))
    found: list[Value | None] = [None] * len(incoming)
    for values, part in zip(read, itertools.chain(parts, itertools.repeat(()))):
        found += _values(tape, part) if len(part) == len(values) else [None] * len(values)
    for tensor, value in later:
        tape.bind(tensor, value)
    return found
