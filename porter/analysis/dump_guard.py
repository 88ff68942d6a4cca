"""Code that a script runs only while porter records it."""

import ast

from porter.analysis.trace import Branch, Site
from porter.analysis.values import Computed, Value

_VARIABLE = "PORTER_DUMP_DIR"


class WhileRecording(Computed):
    """The `a` of `a if "PORTER_DUMP_DIR" in os.environ else b`. The analysis leaves `b` out."""

    def __init__(self, value: Value) -> None:
        super().__init__([value], value.default)


def is_test(node: ast.AST) -> bool:
    """Whether `node` asks if the run is being recorded."""
    match node:
        case ast.Compare(ast.Constant(name), [ast.In()]):
            return name == _VARIABLE
    return False


def is_guard(branch: Branch) -> bool:
    """Whether only a recorded run takes `branch`."""
    return isinstance(branch.node, ast.If) and branch.arm == 0 and is_test(branch.node.test)


def is_guarded(site: Site) -> bool:
    return any(map(is_guard, site.within(Branch)))


def holds(value: Value | None) -> bool:
    """Whether `value` may be one that only a recorded run has."""
    return value is not None and any(isinstance(o, WhileRecording) for o in value.options)
