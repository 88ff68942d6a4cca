"""What is particular to MindSpore's random sources. Its table's rows may also have these keys:

- `indexed`: the data, which is not shuffled if it can only be iterated.
- `racy`: the call runs the CPU's `Dropout` kernel, whose threads share one engine.
- `own-seed`: the arguments of an op that no global seed reaches. It is unseeded while all of them
  are `no-seed`, or 0. `default-seed` is their default, where that is something else.
- `stateless`: once seeded, the primitive gives the same result on every call.
- `function`: what does the primitive's job and follows `set_seed`, from MindSpore 2.0.
"""

from __future__ import annotations

import ast
from collections.abc import Iterable, Iterator
from functools import cache
from typing import TYPE_CHECKING

from porter import tables
from porter.analysis.program import Program
from porter.analysis.trace import Call
from porter.analysis.values import Function, Instance, Partial, Symbol, Value
from porter.frameworks.mindspore import MindSpore
from porter.rules.randomness._switches import arguments, is_given
from porter.rules.randomness._tables import table

if TYPE_CHECKING:
    from porter.rules.randomness._sources import Source

Row = dict[str, str]

_READS_A_DATASET = "*.create_dict_iterator *.create_tuple_iterator mindspore.Model.{eval,build}"
_SAMPLER = "DistributedSampler"
_GIVES_WEIGHTS = "*.trainable_params *.get_parameters"


def reads_a_stream(call: Call, row: Row) -> bool:
    given = arguments(call, row.get("indexed", ""))
    return any(data and all(map(_is_stream, data.options)) for data in given)


def calls_with(program: Program, key: str) -> list[tuple[Call, Row]]:
    """The calls whose row has `key`."""
    return program.match(_rows_with(key)) if isinstance(program.framework, MindSpore) else []


def seed_moment(program: Program, step: Call, row: Row) -> Call:
    """A step of a data pipeline takes its seed when the data is read, unless it makes shards."""
    if row["draws"] != "mindspore.dataset" or makes_shards(step):
        return step
    return next((read for read in program.derive(_reads) if read.index > step.index), step)


def makes_shards(step: Call) -> bool:
    """Each rank takes its part of one shuffled order, so the parts overlap if the seeds differ."""
    return step.name == _SAMPLER or is_given(step.kwargs.get("num_shards"))


def shares_out_an_order(program: Program, sources: Iterable[Source]) -> bool:
    """Whether the ranks may make shards. Code that the default settings do not reach counts too."""
    scripts = (s for s in program.scripts if "num_shards" in s.text or _SAMPLER in s.text)
    nodes = (node for script in scripts for node in ast.walk(script.tree))
    return any(makes_shards(source.call) for source in sources) or any(map(_names_shards, nodes))


def _names_shards(node: ast.AST) -> bool:
    if not isinstance(node, ast.Call):
        return False
    given = {keyword.arg: ast.unparse(keyword.value) for keyword in node.keywords}
    is_sharded = given.get("num_shards", "None") != "None" or _SAMPLER in ast.unparse(node.func)
    return is_sharded and given.get("shuffle") != "False"


def ranks_must_agree(program: Program, sources: list[Source]) -> bool:
    """Whether adding the rank to a seed would break what MindSpore keeps in step across ranks."""
    if not isinstance(program.framework, MindSpore):
        return False
    is_split = any(source.call.name == "split" for source in sources)
    return is_split or shares_out_an_order(program, sources) or _may_slice_weights(program)


def is_meant_to_agree(source: Source) -> bool:
    """Whether such ranks lose nothing when this source draws alike on all of them."""
    is_dataset = source.kind == "shuffle" and source.draws == ("mindspore.dataset",)
    return is_dataset or source.kind == "initializer"


def _may_slice_weights(program: Program) -> bool:
    """The copies of a slice that several ranks hold are each drawn from the global seed."""
    settings = program.calls("mindspore.set_auto_parallel_context")
    modes = [mode for call in settings if (mode := call.kwargs.get("parallel_mode"))]
    names = (o.api if isinstance(o, Symbol) else o.default for m in modes for o in m.options)
    return any(str(name).lower().endswith("auto_parallel") for name in names)


def unseen_networks(program: Program, train: Call) -> Iterator[Call]:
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


def _reads(program: Program) -> list[Call]:
    reads = [*program.calls(_READS_A_DATASET), *(training.call for training in program.training)]
    return sorted(reads, key=lambda call: call.index)


@cache
def _rows_with(key: str) -> tables.Table[Row]:
    return tables.Table((row["apis"], row) for row in table("mindspore") if key in row)
