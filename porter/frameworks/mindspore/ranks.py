"""What the ranks of a MindSpore program must draw alike."""

import ast

from porter.analysis.program import Program
from porter.analysis.randomness.ranks import Ranks
from porter.analysis.randomness.sources import RandomSource, find_sources
from porter.analysis.values import Symbol
from porter.frameworks.mindspore.sources import SAMPLER, makes_shards


class MindSporeRanks(Ranks):
    may_draw_weights_anywhere = True

    def __init__(self, program: Program) -> None:
        super().__init__(program)
        self.must_all_agree = self.reader is not None and (
            any(source.call.name == "split" for source in find_sources(program))
            or program.derive(shares_out_an_order)
            or _may_slice_weights(program)
        )

    def must_agree(self, generator: str) -> bool:
        return self.must_all_agree and generator != "mindspore.mint"

    def is_meant_to_agree(self, source: RandomSource) -> bool:
        is_dataset = source.kind == "shuffle" and source.draws == ("mindspore.dataset",)
        return is_dataset or source.kind == "initializer"

    def may_be_one(self) -> bool:
        """Projects often have a helper that reads the rank, yet train on one device."""
        is_joined = self._program.calls("mindspore.communication.init")
        return not is_joined and "RANK" not in self._program.script.text


def shares_out_an_order(program: Program) -> bool:
    """Whether the ranks may make shards. Code that the default settings do not reach counts too."""
    scripts = (s for s in program.scripts if "num_shards" in s.text or SAMPLER in s.text)
    nodes = (node for script in scripts for node in ast.walk(script.tree))
    is_reached = any(makes_shards(source.call) for source in find_sources(program))
    return is_reached or any(map(_names_shards, nodes))


def _names_shards(node: ast.AST) -> bool:
    if not isinstance(node, ast.Call):
        return False
    given = {keyword.arg: ast.unparse(keyword.value) for keyword in node.keywords}
    is_sharded = given.get("num_shards", "None") != "None" or SAMPLER in ast.unparse(node.func)
    return is_sharded and given.get("shuffle") != "False"


def _may_slice_weights(program: Program) -> bool:
    """The copies of a slice that several ranks hold are each drawn from the global seed."""
    settings = program.calls("mindspore.set_auto_parallel_context")
    modes = [mode for call in settings if (mode := call.kwargs.get("parallel_mode"))]
    names = (o.api if isinstance(o, Symbol) else o.default for m in modes for o in m.options)
    return any(str(name).lower().endswith("auto_parallel") for name in names)
