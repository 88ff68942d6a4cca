"""Steps without an optimizer: the script takes gradients, and changes the weights itself.

It may assign, call an op such as `ApplyMomentum`, or compute in NumPy. So the update is not
intercepted, but seen in the weights' checksums.
"""

from __future__ import annotations

from contextlib import ExitStack, contextmanager
from typing import Any, Iterable, Iterator

import mindspore as ms
import numpy as np
from mindspore import ops

from ... import journal, recording
from ...patching import replaced
from . import cells, gradient_reporters, values
from .differentiated import Differentiated
from .epochs import epochs
from .trainers import trainers


class ManualUpdates:
    def __init__(self) -> None:
        self._updates: dict[tuple[int, ...], cells.ManualUpdate] = {}
        self._awaited: dict[int, tuple[Any, int]] = {}
        """The weights that have had gradients since the last step, and their checksums then."""
        self._gradient_ops: list[tuple[Any, str, Differentiated]] = []

    def __bool__(self) -> bool:
        return bool(self._awaited)

    def expect(self, weights: Iterable[Any]) -> None:
        """Gradients of these weights are about to be taken."""
        new = [it for it in weights if id(it) not in self._awaited]
        if not new:
            return
        journal.saw("MindSpore gradients of weights that no optimizer holds")
        if not self._awaited:
            epochs.before_step()  # The step may end only when the next batch has been read.
        self._awaited.update((id(it), (it, _checksum(it))) for it in new)
        if recording.current().wants_step():
            trainers.keep_initial_weights([self._update])

    def made(self) -> cells.ManualUpdate | None:
        """The update, if one of the weights has changed. Nothing is then awaited any more."""
        if all(_checksum(weight) == before for weight, before in self._awaited.values()):
            return None
        update = self._update
        self.cancel()
        return update

    def cancel(self) -> None:
        self._awaited.clear()

    def find_gradient_ops(self, new: Iterable[Any]) -> None:
        """Note each `GradOperation` of a new cell that lists weights which no optimizer holds."""
        for cell in (it for it in new if not cells.optimizers_in(it)):
            for name, op in vars(cell).items():
                if isinstance(op, ops.GradOperation) and op.get_by_list and not op.get_all:
                    found = (Differentiated(None, it) for it in _weight_lists(cell))
                    manual = list(filter(trainers.leave_to_script, found))
                    if len(manual) == 1:
                        self._gradient_ops.append((cell, name, manual[0]))

    @contextmanager
    def reporting_gradient_ops(self) -> Iterator[None]:
        """For a compilation: the compiler runs those ops itself, where no patch can see them."""
        with ExitStack() as stack:
            for cell, name, gradients in self._gradient_ops:
                if trainers.leave_to_script(gradients):
                    op, count = vars(cell)[name], len(gradients.parameters)
                    wrapper = gradient_reporters.wrap_gradient_op(op, gradients.number, count)
                    stack.enter_context(replaced(cell, name, wrapper))
            yield

    @property
    def _update(self) -> cells.ManualUpdate:
        key = tuple(self._awaited)
        if key not in self._updates:
            self._updates[key] = cells.ManualUpdate(it for it, _ in self._awaited.values())
        return self._updates[key]


def _weight_lists(cell: Any) -> list[Any]:
    """Its `ParameterTuple`s of its networks' weights. Others hold state such as moments."""
    of_networks = {id(weight) for part in cell.cells() for weight in part.get_parameters()}
    held = (*vars(cell).values(), *cell._params_list.values())
    lists = {id(it): it for it in held if isinstance(it, ms.ParameterTuple)}
    return [it for it in lists.values() if of_networks.issuperset(map(id, it))]


def _checksum(weight: Any) -> int:
    array = values.fetch(weight).array if weight.dtype == ms.bfloat16 else weight.asnumpy()
    bits = np.ascontiguousarray(array).view(f"u{min(array.itemsize, 8)}")
    return int(bits.sum(dtype=np.uint64))


manual_updates = ManualUpdates()
