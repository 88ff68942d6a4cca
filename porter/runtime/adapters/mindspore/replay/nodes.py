"""MindSpore's ops and their gradients, as pure functions of their tensors."""

from __future__ import annotations

import copy
import re
from contextlib import ExitStack, contextmanager
from typing import Any, Callable, Iterator, NamedTuple, Sequence

import mindspore as ms
import numpy as np
from mindspore import Parameter, Tensor, ops

from ....replay.rounding import Tensors
from ....replay.trace import Node, Value
from .. import values
from ..channel import leaves

_PRODUCT = re.compile(
    r"MatMul|^Conv(\d|olution|Transpose)|^Dense|Einsum|^(Add|Badd)?b?mm$|LSTM|GRU|RNN|Attention|^Dot$",
    re.I,
)
#: These only move, select or compare numbers, and so do their gradients.
_EXACT = re.compile(
    r"(Reshape|View|ViewAs|Flatten|Unflatten|Squeeze|Unsqueeze|ExpandDims|Transpose|Permute|T|Concat"
    r"|Stack|Unstack|Unbind|Split|SplitWithSize|SplitTensor|Chunk|Slice|StridedSlice|Narrow|Select"
    r"|Where|MaskedFill|Identity|Clone|Contiguous|Tensor|Data|StopGradient|Neg|Abs|ReLU|Assign"
    r"|AssignValue|OnesLike|ZerosLike|Ones|Zeros|Fill|OneHot|Tril|Triu|Equal|NotEqual|Less"
    r"|LessEqual|Greater|GreaterEqual|Logical\w+|IsFinite|IsNan|IsInf|Argmax|Argmin)(V2|Ext)?(View)?",
    re.I,
)
#: These repeat numbers, so their gradients are sums.
_REPEATING = re.compile(r"(Getitem|Gather|GatherD|GatherNd|Embedding|Tile|BroadcastTo)", re.I)

#: Makes the framework compute in the types that it did when the op ran.
Context = Callable[[], Any]


class MindSporeTensors(Tensors):
    header = (
        "import mindspore as ms",
        "from mindspore import Parameter, Tensor, ops",
        "",
        "",
        "def tensor(values, dtype):",
        '    return Tensor(values).astype(ms.bool_ if dtype == "bool" else getattr(ms, dtype))',
        "",
        "",
        "def array(value):",
        "    return (value.astype(ms.float32) if value.dtype == ms.bfloat16 else value).asnumpy()",
    )

    def tensor(self, array: Any, dtype: str) -> Any:
        tensor = Tensor(np.asarray(array, "float32" if dtype == "bfloat16" else dtype, order="C"))
        return tensor.astype(ms.bfloat16) if dtype == "bfloat16" else tensor

    def array(self, tensor: Any) -> Any:
        return values.fetch(tensor).array if isinstance(tensor, Tensor) else super().array(tensor)

    def dtype(self, tensor: Any) -> str:
        return dtype_of(tensor)


def dtype_of(tensor: Any) -> str:
    return str(tensor.dtype).lower().rstrip("_")


class Operation(NamedTuple):
    """A primitive, a method of a tensor, or another function that is followed as a whole."""

    kind: str
    function: Callable[..., Any]
    spelling: Callable[[], str]
    """Gives an expression for the function."""


class Slot(NamedTuple):
    """Stands for a node's input among the arguments of an op."""

    number: int


def substituted(value: Any, replace: Callable[[Any], Any]) -> Any:
    """Nested arguments, with each tensor or slot replaced."""
    if isinstance(value, (Tensor, Slot)):
        return replace(value)
    if isinstance(value, dict):
        return {key: substituted(part, replace) for key, part in value.items()}
    if isinstance(value, slice):
        return slice(*substituted((value.start, value.stop, value.step), replace))
    if isinstance(value, (tuple, list)):
        parts = [substituted(part, replace) for part in value]
        return parts if isinstance(value, list) else tuple(parts)
    return copy.copy(value) if isinstance(value, np.ndarray) else value


def spelled(value: Any, names: Sequence[str] = ()) -> str:
    """An argument as Python code."""
    if isinstance(value, Slot):
        return names[value.number]
    if isinstance(value, (tuple, list)):
        parts = "".join(f"{spelled(part, names)}, " for part in value)
        return f"[{parts}]" if isinstance(value, list) else f"({parts})"
    if isinstance(value, slice):
        return f"slice{spelled((value.start, value.stop, value.step), names)}"
    if isinstance(value, ms.Type):
        return f"ms.{str(value).lower().replace('bool', 'bool_')}"
    if isinstance(value, (np.ndarray, np.generic)):
        return f"np.array({spelled(value.tolist())}, {value.dtype.name!r})[()]"
    if isinstance(value, Tensor):
        return f"tensor({spelled(values.fetch(value).array)}, {dtype_of(value)!r})"
    return (
        f"float('{value}')" if isinstance(value, float) and not np.isfinite(value) else repr(value)
    )


class OpNode(Node):
    """Its outputs are the new values of the inputs that it writes, and then the chosen results."""

    def __init__(
        self,
        operation: Operation,
        arguments: tuple[Any, dict[str, Any]],
        inputs: Sequence[Value],
        outputs: Sequence[Value],
        written: Sequence[tuple[int, bool]] = (),
        results: Sequence[tuple[Any, ...]] = ((),),
        contexts: Sequence[Any] = (),
    ) -> None:
        """`written` has the number of each such input, and whether the op needs a `Parameter`.

        `results` has the path to each result in what the op returns.
        """
        super().__init__(operation.kind, inputs, outputs)
        self._operation = operation
        self._arguments = arguments
        self._written = written
        self._results = results
        self._contexts = contexts
        self.products = frozenset(filter(_PRODUCT.search, [_plain_kind(self.kind)]))
        self.is_exact = bool(_EXACT.fullmatch(self.kind) or _REPEATING.fullmatch(self.kind))

    def compute(self, inputs: Sequence[Any]) -> Sequence[Any]:
        tensors = list(inputs)
        for number, is_parameter in self._written:
            own = tensors[number]
            tensors[number] = (
                _parameter(own) if is_parameter else own * 1 if _is_float(own) else own.copy()
            )
        args, kwargs = substituted(self._arguments, lambda slot: tensors[slot.number])
        with _entered(self._contexts):
            found = dict(leaves(self._operation.function(*args, **kwargs)))
        return [*(tensors[number] for number, _ in self._written), *map(found.get, self._results)]

    def code(self, inputs: Sequence[str], outputs: Sequence[str]) -> list[str]:
        names, lines = list(inputs), []
        for context in self._contexts:
            names = [context.spelled(name, value) for name, value in zip(names, self.inputs)]
        for (number, is_parameter), output in zip(self._written, outputs):
            own = inputs[number]
            copied = f"Parameter(Tensor(array({own}).copy(), {own}.dtype), requires_grad=False)"
            lines.append(f"{output} = {copied if is_parameter else f'{own}.copy()'}")
            names[number] = output
        args, kwargs = self._arguments
        given = [spelled(it, names) for it in args]
        given += [f"{key}={spelled(it, names)}" for key, it in kwargs.items()]
        lines.append(f"result = {self._operation.spelling()}({', '.join(given)})")
        for path, output in zip(self._results, outputs[len(self._written) :]):
            lines.append(f"{output} = result{''.join(f'[{key!r}]' for key in path)}")
        return lines

    @property
    def variables(self) -> set[int]:
        """The numbers of the inputs that have no gradient, as it assigns to them."""
        return {number for number, is_parameter in self._written if is_parameter}


class GradientNode(Node):
    """The backward pass of one node. It takes that node's inputs, and then gradients."""

    variables: frozenset[int] = frozenset()

    def __init__(
        self, forward: Node, incoming: dict[int, Value], outgoing: dict[int, Value]
    ) -> None:
        """The gradients go by the numbers of the outputs, and of the inputs."""
        inputs = [*forward.inputs, *incoming.values()]
        super().__init__(f"{forward.kind}Grad", inputs, list(outgoing.values()))
        self._forward, self._incoming, self._outgoing = forward, list(incoming), list(outgoing)
        self.call, self.products, self.is_drawn = forward.call, forward.products, forward.is_drawn
        self.is_exact = bool(_EXACT.fullmatch(forward.kind))

    def compute(self, inputs: Sequence[Any]) -> Sequence[Any]:
        count = len(self._forward.inputs)

        def forward(*varied: Any) -> Any:
            tensors = {**dict(enumerate(inputs[:count])), **dict(zip(self._outgoing, varied))}
            results = self._forward.compute(list(tensors.values()))
            return tuple(results[number] for number in self._incoming)

        varied = [inputs[number] for number in self._outgoing]
        return list(_gradients_of(forward)(*varied, tuple(inputs[count:])))

    def code(self, inputs: Sequence[str], outputs: Sequence[str]) -> list[str]:
        count = len(self._forward.inputs)
        results = [f"{outputs[0]}_{number}" for number in range(len(self._forward.outputs))]
        varied = ", ".join(inputs[number] for number in self._outgoing)
        body = self._forward.code(inputs[:count], results)
        body.append(f"return ({''.join(f'{results[n]}, ' for n in self._incoming)})")
        sens = "".join(f"{name}, " for name in inputs[count:])
        gradients = "ops.GradOperation(get_all=True, sens_param=True)(forward)"
        return [
            f"def forward({varied}):",
            *(f"    {line}" for line in body),
            f"[{', '.join(outputs)}] = {gradients}({varied}, ({sens}))",
        ]


class DrawNode(Node):
    """Random numbers, or the results of other ranks. `share` is what a mask is to keep."""

    is_drawn = True

    def __init__(
        self, kind: str, inputs: Sequence[Value], outputs: Sequence[Value], share: float = 0.0
    ) -> None:
        super().__init__(kind, inputs, outputs)
        self._share = share

    def compute(self, _inputs: Sequence[Any]) -> Sequence[Any]:
        return [Tensor(np.arange(0.5, 10_000) < self._share * 10_000)]


_gradients_of = ops.GradOperation(get_all=True, sens_param=True)


def _plain_kind(kind: str) -> str:
    """As `--precision` names it."""
    return re.sub(r"Ext$", "", kind).replace("Matmul", "MatMul")


def _is_float(tensor: Any) -> bool:
    return "float" in dtype_of(tensor)


def _parameter(tensor: Any) -> Any:
    own = Tensor(values.fetch(tensor).array, tensor.dtype)
    return Parameter(own, name="variable", requires_grad=False)


@contextmanager
def _entered(contexts: Sequence[Any]) -> Iterator[None]:
    with ExitStack() as stack:
        for context in contexts:
            stack.enter_context(context.entered())
        yield
