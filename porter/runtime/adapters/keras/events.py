"""What a listener hears. An event in a graph happens again each time that the graph runs."""

from __future__ import annotations

from collections import deque
from typing import Any, Dict, Iterator, List, NamedTuple, Sequence, Tuple

from ...labels import Op
from ...step import Tap
from .lineage import LayerLineage
from .scaling import LossFactor

# Tapes that no hooked optimizer follows must not fill the memory.
MAX_REPEATS = 256

#: One tensor: its `values`, and for a gradient perhaps its `indices` and its loss `scale`.
Parts = Dict[str, Any]


class Event(NamedTuple):
    """Its kind says what its tensors are.

    - `batch`, `output`, `loss`, `gradient`: one for each tap.
    - `backward`: the same, for a loss and then its gradients.
    - `undoing`: the numbers of a `LossFactor` that the gradients have lost again, and the loss
      without that factor. Its tap has the key of the loss that it stands for.
    - `update`: first the optimizer's settings.

    Tape loops have some more kinds.
    """

    kind: str
    taps: Sequence[Tap] = ()
    """Without their values."""
    owner: Any = None
    """The layer or the optimizer."""
    variables: tuple[Any, ...] = ()
    update: Op | None = None
    taped: bool = True
    """False for a layer in a `tf.function`, until a call of that function is under a tape."""
    replica: int = 0
    """Among those of this process."""

    @property
    def name(self) -> str:
        return self.taps[0].label.name if self.taps else ""


#: An event with its tensors.
Received = Tuple[Event, List[Parts]]


class Scope:
    """What has been heard in one graph, or in one eager pass."""

    def __init__(self, lineage: LayerLineage) -> None:
        self.lineage = lineage
        self.events: list[Received] = []
        self.output_count = 0
        self.factors: deque[tuple[LossFactor, Event]] = deque(maxlen=MAX_REPEATS)

    def undoings(self, updated: Sequence[Any] = ()) -> Iterator[Received]:
        """The factors that gradients have lost by now. For `updated`, this is the last chance."""
        for _ in range(len(self.factors)):
            factor, event = self.factors.popleft()
            numbers = factor.undoing()
            if numbers:
                yield event, [numbers, {"values": factor.loss}]
            elif set(map(id, updated)).isdisjoint(map(id, event.variables)):
                self.factors.append((factor, event))


def value_of(tensor: Any) -> Any:
    if hasattr(type(tensor), "_numpy"):  # A tensor never changes, so it need not be copied.
        return tensor._numpy()
    return tensor.numpy() if hasattr(tensor, "numpy") else tensor


def on_host(parts: Parts) -> Parts:
    return {key: value_of(part) for key, part in parts.items()}
