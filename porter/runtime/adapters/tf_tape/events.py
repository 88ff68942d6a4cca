"""What the taps see."""

from __future__ import annotations

from typing import Any, Dict, List, NamedTuple, Tuple

from ...labels import Label

#: One tensor: its `values`, and for a gradient perhaps its `indices` and loss `scale`.
Parts = Dict[str, Any]


class Event(NamedTuple):
    """Something that happens in a step. A traced one happens again each time that its graph runs.

    The roles are those of the manifest, and some more: a `stand_in` for the batch, the `applied`
    gradients and the `initial` weights, in case no better are found; the `undoing` of a factor in
    a loss; an optimizer's `settings`, and then the `update` that ends a step; and a `loop` that
    reports to the host by itself.
    """

    role: str
    key: object
    """Stands for this event in the `inputs` of others. A loss shares it with its gradients."""
    name: str = ""
    owner: Any = None
    """The layer or the optimizer."""
    variables: tuple[Any, ...] = ()
    label: Label = Label("", "")
    """Its facts, with keys as the `inputs`."""
    taped: bool = True
    """False for a layer in a `tf.function`, until a call of that function is under a tape."""


#: An event with its tensors.
Received = Tuple[Event, List[Parts]]


def plain(tensors: list[Any]) -> list[Parts]:
    return [{"values": tensor} for tensor in tensors]
