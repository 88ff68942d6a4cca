"""MindSpore's random sources. The rows of its `sources.yaml` may also have these keys:

- `indexed`: the data, which is not shuffled if it can only be iterated.
- `racy`: the call runs the CPU's `Dropout` kernel, whose threads share one engine.
- `own-seed`: the arguments of an op that no global seed reaches. It is unseeded while all of them
  are `no-seed`, or 0. `default-seed` is their default, where that is something else.
- `stateless`: once seeded, the primitive gives the same result on every call.
- `function`: what does the primitive's job and follows `set_seed`, from MindSpore 2.0.
"""

from collections.abc import Iterator
from functools import cached_property

from porter.analysis.api_tables import Row
from porter.analysis.program import Program
from porter.analysis.randomness.sources import RandomSource, Sources, is_given
from porter.analysis.trace import Call
from porter.analysis.values import Function, Instance, Partial, Symbol, Value

_READS_A_DATASET = "*.create_dict_iterator *.create_tuple_iterator mindspore.Model.{eval,build}"
SAMPLER = "DistributedSampler"
_GIVES_WEIGHTS = "*.trainable_params *.get_parameters"


class MindSporeSources(Sources):
    def find(self) -> list[RandomSource]:
        train, draws = self._program.training[0].call, ("mindspore", "mindspore.initializer")
        return super().find() + [
            RandomSource(train, "initializer", draws, moment, is_implicit=True, is_unseen=True)
            for moment in _opaque_networks(self._program, train)
            if moment is train or moment not in self._matches
        ]

    def applies(self, call: Call, row: Row) -> bool:
        is_stream = (all(map(_is_stream, it.options)) for it in self._given(call, row, "indexed"))
        return not any(is_stream) and super().applies(call, row)

    def moment(self, call: Call, row: Row) -> Call:
        """A step of a pipeline takes its seed when the data is read, unless it makes shards."""
        if row["draws"] != "mindspore.dataset" or makes_shards(call):
            return call
        return next((read for read in self._reads if read.index > call.index), call)

    @cached_property
    def _reads(self) -> list[Call]:
        reads = [*self._program.calls(_READS_A_DATASET), *(t.call for t in self._program.training)]
        return sorted(reads, key=lambda call: call.index)


def makes_shards(step: Call) -> bool:
    """Each rank takes its part of one shuffled order, so the parts overlap if the seeds differ."""
    return step.name == SAMPLER or is_given(step.kwargs.get("num_shards"))


def _opaque_networks(program: Program, train: Call) -> Iterator[Call]:
    """For each network that porter cannot see into, the call that makes it, or else `train`."""
    networks = [call.receiver for call in program.calls(_GIVES_WEIGHTS)]
    networks += [call.argument("network", 0) for call in program.calls("mindspore.Model")]
    for network in dict.fromkeys(o for n in networks if n for o in n.options):
        maker = network
        while isinstance(maker, Call) and maker.receiver:
            maker = maker.receiver
        if isinstance(maker, Call) and not maker.api.startswith(("mindspore.", "builtins.")):
            yield maker if isinstance(maker.callee, Symbol) else train


def _is_stream(data: Value) -> bool:
    if isinstance(data, Instance):
        return not data.cls.foreign and data.cls.find("__getitem__") is None
    return isinstance(data, Function | Partial) or data.type == "generator"
