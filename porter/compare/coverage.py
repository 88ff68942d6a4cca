"""Decides which one-sided tensors matter."""

from collections.abc import Sequence

from porter.compare.criteria import Criteria
from porter.compare.judge import Ruling
from porter.compare.ordering import parameter_of, role_of
from porter.compare.pairing import Pair, Pairing


class Coverage:
    def __init__(self, pairing: Pairing, pairs: Sequence[Pair], criteria: Criteria) -> None:
        self._pairing = pairing
        self._criteria = criteria
        self._shared = {pair.key.place for pair in pairs if pair.complete}
        self._has_inputs = any(t.key.direction == "input" for t in pairing.candidate.tensors)
        self._weights = {
            parameter_of(it) for it in pairs if it.complete and role_of(it) == "weight"
        }
        expected = [pair.complete for pair in pairs if self._is_expected(pair)]
        self.share = sum(expected) / len(expected) if expected else 1.0

    def rule(self, pair: Pair) -> Ruling:
        """The ruling on a pair that lacks a side."""
        if pair.reference and pair.key in self._pairing.fused:
            return Ruling("unpaired", "the map says that it was fused away")
        reason = f"missing from the {'candidate' if pair.reference else 'reference'}"
        if pair.key.place not in self._shared and pair.key.place.step is not None:
            reason += f", which has nothing of step {pair.key.place.step}"
        fails = self._is_expected(pair) and self.share < self._criteria.min_coverage
        return Ruling("fail" if fails else "unpaired", self._pairing.doubts.get(pair.key, reason))

    def _is_expected(self, pair: Pair) -> bool:
        reference, candidate = self._pairing.reference, self._pairing.candidate
        if pair.reference and pair.key in self._pairing.fused:
            return False
        is_initial = not pair.complete and role_of(pair) == "initial_weight"
        if is_initial and parameter_of(pair) in self._weights:
            # A model that was loaded again has a second first step. Its weights are still compared.
            return False
        if self._criteria.symmetric:
            return True
        if reference.recorded and candidate.recorded and pair.key.place in self._shared:
            # Two devices or versions may split the work into other ops, but train the same weights.
            role, tensor = role_of(pair), pair.sides[0]
            is_op = role == "output" or (role == "gradient" and tensor.op and not tensor.weight)
            is_setting = role == "batch" and tensor.shape == () and not pair.complete
            return not (is_op or is_setting)
        if pair.key.direction == "input" and not self._has_inputs:
            return reference.scheme == candidate.scheme  # Most tools cannot dump inputs.
        return pair.reference is not None
