"""The ranks of a TensorFlow program."""

from functools import cached_property

from porter.analysis.api_tables import section
from porter.analysis.dataflow import ancestors
from porter.analysis.randomness.ranks import RankReader, Ranks, depends_on_rank
from porter.analysis.randomness.sources import find_sources
from porter.analysis.values import Const, Flag

_TASK = '${json.loads}(${os.getenv}("TF_CONFIG", "{}")).get("task")'
_TASK_NUMBER = f"${{zlib.crc32}}(str({_TASK}).encode()) % 2**16"


class TensorFlowRanks(Ranks):
    def from_cluster(self) -> RankReader | None:
        calls = self._program.calls(section("tf-config"))
        readers = [call for call in calls if not any("Resolver" in v.type for v in call.inputs)]
        is_read = readers or self._named("TF_CONFIG")
        return RankReader(_TASK_NUMBER) if is_read and not self._sets(["TF_CONFIG"]) else None

    def must_agree(self, generator: str) -> bool:
        return generator == "tensorflow" and self.reader is not None and self._share_seeded_ops

    @cached_property
    def _share_seeded_ops(self) -> bool:
        """Whether ranks agree through the `seed=` of an op, which is mixed with the graph's seed.

        They do so for an order that they share out or split, and for weights that nothing
        broadcasts.
        """
        seeded = [
            source
            for source in find_sources(self._program)
            if isinstance(source.seed, Const | Flag) and not depends_on_rank(source.seed)
            if "tensorflow" in source.draws
        ]
        if any(source.kind == "initializer" for source in seeded) and self.need_equal_weights:
            return True
        orders = {source.call for source in seeded if source.kind == "shuffle"}
        cuts = self._program.calls(section("cuts"))
        return bool(orders) and not orders.isdisjoint(ancestors(cuts))
