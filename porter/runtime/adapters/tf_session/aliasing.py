"""Results that may share the buffer of a variable that the step changes in place.

A slice or a reshape of a reference variable is no copy, and a session hands out its results only
after the update. Which kernels do this is not documented, so whatever is computed from one such
variable alone is computed again after the step, from the old value and the step's other operands.
"""

from __future__ import annotations

from typing import Any, Container, Iterable, Iterator

from ..tensorflow.graph import ops
from ..tensorflow.graph.region import Region
from ..tensorflow.graph.subgraph import reach
from .run import Run


class AliasedResults:
    def __init__(
        self, run: Run, region: Region, varying: Container[Any], tensors: Iterable[Any]
    ) -> None:
        self._region = region
        self._reads, self._shared = _find(run, region, varying)
        self.tensors: list[Any] = []
        self.variables: dict[str, tuple[Any, Any]] = {}
        """Each read that they start from, and the variable to fetch for it before the step."""
        self.operands: dict[str, Any] = {}
        """Their other operands, such as sizes, which are to be fetched with the step."""
        for tensor in tensors:
            if tensor.op in self._shared and tensor.name not in run.fed:
                self._add(tensor)

    def _add(self, tensor: Any) -> None:
        needed = reach([tensor.op], self._needs)
        if not all(map(ops.is_repeatable, needed)):
            return
        self.tensors.append(tensor)
        for given in (each for op in needed for each in op.inputs if self._is_given(each)):
            if given.op in self._reads:
                self.variables[given.name] = given, given.op.inputs[0]
            else:
                self.operands[given.name] = given

    def _needs(self, op: Any) -> Iterator[Any]:
        yield from (tensor.op for tensor in op.inputs if not self._is_given(tensor))
        yield from op.control_inputs

    def _is_given(self, tensor: Any) -> bool:
        op, dtype = tensor.op, tensor.dtype
        if op in self._reads or tensor.name in self._region.fed:
            return True
        is_value = dtype.is_numpy_compatible and not dtype._is_ref_dtype and op.type != "Const"
        return is_value and op not in self._shared and self._region.fetchable(tensor)


def _find(run: Run, region: Region, varying: Container[Any]) -> tuple[set[Any], set[Any]]:
    """The reads of reference variables, and the ops that may hand on a changed one's buffer."""
    reads: set[Any] = set()
    shared: set[Any] = set()
    late = run.after(run.writers)
    for op in (it for it in region.sequence() if it not in late):
        inputs = region.inputs(op)
        if op.type == "Identity" and inputs and inputs[0].dtype._is_ref_dtype:
            if inputs[0].op in run.changed and not op.control_inputs:
                reads.add(op)
            continue
        kinds = {tensor.dtype for tensor in op.outputs}
        data = [t for t in op.inputs if t.dtype in kinds and (t.op in varying or t.name in run.fed)]
        found = [tensor for tensor in data if tensor.op in reads or tensor.op in shared]
        if found and (len(data) == 1 or op.type in ("Merge", "IdentityN", "StatelessIf")):
            shared.add(op)
    return reads, shared
