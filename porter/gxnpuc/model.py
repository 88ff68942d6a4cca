"""A graph, with the inputs and outputs that a config gives it."""

from functools import cached_property

from porter.gxnpuc.config_yaml import YamlEntry, YamlValue
from porter.gxnpuc.graph import Graph, GraphNode
from porter.gxnpuc.schema import OPS
from porter.gxnpuc.shape_inference import Dimensions, Shapes
from porter.gxnpuc.words import in_another_case, without_index


class Model:
    """A name counts for the node that it plainly means, so that one slip gives one finding."""

    def __init__(
        self, graph: Graph, core: str | None, inputs: list[YamlEntry], outputs: list[YamlValue]
    ) -> None:
        self.graph = graph
        self.is_compiled_whole = core in OPS["whole-graph"].split()
        self.inputs = {name: entry for entry in inputs if (name := self.meant(entry.key))}
        self.outputs = {name: item for item in outputs if (name := self.meant(item))}
        self.knows_inputs = 0 < len(inputs) == len(self.inputs)
        self.knows_outputs = bool(outputs) and all(map(self.meant, outputs))

    def meant(self, item: YamlValue) -> str | None:
        name = without_index(str(item.value))
        return name if name in self.graph.nodes else in_another_case(name, self.graph.nodes)

    @cached_property
    def needed(self) -> tuple[GraphNode, ...]:
        return self.graph.needed(self.inputs, self.outputs)

    @property
    def compiled(self) -> tuple[GraphNode, ...]:
        """The nodes that gxnpuc looks at."""
        return tuple(self.graph.nodes.values()) if self.is_compiled_whole else self.needed

    @cached_property
    def fed(self) -> dict[str, Dimensions]:
        """The inputs whose dimensions are well formed."""
        given = {name: entry.item.value for name, entry in self.inputs.items()}
        return {name: tuple(dims) for name, dims in given.items() if dims and is_dimensions(dims)}

    def fits(self, name: str) -> bool:
        """Whether an input's dimensions agree with what the graph says of the node."""
        own, given = self.graph.nodes[name].shape, self.fed[name]
        return own is None or (
            len(own) == len(given) and all(a in (None, b) for a, b in zip(own, given, strict=True))
        )

    @cached_property
    def shapes(self) -> Shapes:
        fed = {name: sizes for name, sizes in self.fed.items() if self.fits(name)}
        return Shapes([node for node in self.needed if node.name not in self.inputs], fed)

    def output_after(self, node: GraphNode) -> YamlValue | None:
        """The first listed output that `node` leads to."""
        later = {other.name for other in self.graph.after([node.name])}
        return next((item for name, item in self.outputs.items() if name in later), None)

    def input_before(self, node: GraphNode) -> YamlEntry | None:
        earlier = {other.name for other in self.graph.needed(self.inputs, [node.name])}
        return next((entry for name, entry in self.inputs.items() if name in earlier), None)


def is_dimensions(value: object) -> bool:
    return isinstance(value, list) and all(type(size) is int and size > 0 for size in value)
