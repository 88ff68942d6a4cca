"""The Ascend adapter's dropout, in terms of a mask that TensorFlow's own dropout can take too."""

from __future__ import annotations

from typing import Any, Sequence

from ....lazy_modules import np
from ....replay.trace import Value
from .execution import EagerTensors
from .nodes import HostNode, LoggedNode

DRAW = "DropOutGenMask"
APPLY = "DropOutDoMask"
_TENSORS = EagerTensors()


class UnpackedMask(HostNode):
    """The adapter draws one bit for each element, and fills each byte from its lowest bit."""

    is_drawn = True

    def __init__(self, bits: Value, masked: Value, keep_prob: Value) -> None:
        super().__init__(DRAW, [bits, masked, keep_prob], [Value("result", "bool", masked.shape)])

    def on_host(self, inputs: Sequence[Any]) -> Any:
        bits, masked, _ = inputs
        flat = np.unpackbits(bits.reshape(-1, 1), axis=1)[:, ::-1].reshape(-1)
        return flat[: masked.size].reshape(masked.shape).astype(bool)

    def compute(self, inputs: Sequence[Any]) -> Sequence[Any]:
        _, masked, keep_prob = map(_TENSORS.array, inputs)
        evenly_spread = (np.arange(masked.size).reshape(masked.shape) + 0.5) / masked.size
        return [_TENSORS.tensor(evenly_spread < keep_prob, "bool")]


class Masked(LoggedNode):
    """It takes a tensor, a mask and the share that is kept. Its gradient is the same op."""

    def compute(self, inputs: Sequence[Any]) -> Sequence[Any]:
        x, mask, keep_prob = map(_TENSORS.array, inputs)
        return [_TENSORS.tensor(x * mask / keep_prob, self.outputs[0].dtype)]

    def code(self, inputs: Sequence[str], outputs: Sequence[str]) -> list[str]:
        x, mask, keep_prob = inputs
        return [f"{outputs[0]} = {x} * tf.cast({mask}, {x}.dtype) / {keep_prob}"]
