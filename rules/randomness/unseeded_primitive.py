import ast
from collections.abc import Iterator

from porter import tables
from porter.analysis.api_tables import Row
from porter.analysis.program import Program
from porter.analysis.randomness.ranks import Ranks, depends_on_rank
from porter.analysis.randomness.seeds import Seeds
from porter.analysis.randomness.sources import Sources, find_sources
from porter.analysis.trace import Call, Callback, Entry, parameter
from porter.lint.editing import at, text
from porter.lint.rule import Diagnostic, ProgramRule
from porter.rewrite.edits import Code, Fix, Replace, SetArgument
from porter.seeding.expressions import drawn_or_recorded

_COMPILERS = "mindspore.{jit,ms_function,grad,value_and_grad,vmap} mindspore.ops.*"


class UnseededPrimitive(ProgramRule):
    """A MindSpore op that ignores `set_seed` has no seed of its own.

    Layers such as `nn.Dropout` and most functions in `ops` follow the global seed. The primitives
    beneath them do not, nor do `ops.bernoulli` and a few others.

    A constant seed is seldom the cure: each op that is built with it starts the same stream, so two
    instances of a cell get the same masks, and an op built in `construct` repeats one value in
    PyNative mode.
    """

    code = "RND014"
    name = "unseeded-primitive"
    why = "The op draws other numbers in each run, however the script is seeded."
    source = "Observed on MindSpore 2.10 on the CPU, in graph and PyNative mode."
    fix_safety = (
        "Safe: the op takes a new seed from Python's `random`, which `set_seed` seeds, each time "
        "it is built. Code that MindSpore may compile cannot draw one, so there the primitive is "
        "replaced by its function, if it has one. That needs MindSpore 2, and is unsafe unless "
        "`framework-version` says so. It is left out if several ranks would then draw alike."
    )
    bad = (
        """
        import mindspore as ms
        from mindspore import nn, ops

        class Noisy(nn.Cell):
            def __init__(self):
                super().__init__()
                self.normal = ops.StandardNormal()

            def construct(self, x):
                return x + self.normal(x.shape) * ops.UniformReal()(x.shape)

        ms.set_seed(7)
        ms.Model(Noisy(), loss, optimizer).train(1, data)
        """,
    )
    good = (
        """
        import mindspore as ms
        from mindspore import nn, ops

        class Noisy(nn.Cell):
            def construct(self, x):
                return x + ops.standard_normal(x.shape)

        ms.set_seed(7)
        ms.Model(Noisy(), loss, optimizer).train(1, data)
        """,
    )

    def check(self, program: Program) -> Iterator[Diagnostic]:
        matches = program.derive(Sources).calls_with("own-seed")
        active = {source.call for source in find_sources(program)} if matches else set()
        compiled = {call.node for call, _ in matches if _may_be_compiled(call)}
        unseeded = {
            call.node: (call, row)
            for call, row in matches
            if call in active and _is_unseeded(call, row)
        }
        for call, row in unseeded.values():
            message = f"{call.label} ignores `set_seed`, and has no seed of its own"
            if call.node in compiled:
                fix = self._use_function(program, call, row)
                message += "" if fix else "; a constant one here may repeat on every call"
            else:
                fix = _draw_seed(program, call, row)
            yield Diagnostic(at(call), message, fix, summed=call.script is not program.script)

    def _use_function(self, program: Program, call: Call, row: Row) -> Fix | None:
        version = program.version(self.options.framework_version)
        is_bare = call.is_plain and not call.args and not call.kwargs
        if "function" not in row or not is_bare or (version and version < (2,)):
            return None
        seeds = (s for s in program.derive(Seeds, version).of("mindspore") if s.is_in_force)
        is_shared = any(s.value and not depends_on_rank(s.value) for s in seeds)
        if is_shared and program.derive(Ranks).reader:
            return None
        edit = Replace(at(call), Code(f"${{{row['function']}}}"))
        return Fix(f"Use `{row['function']}`", (edit,), safe=bool(version))


def _is_unseeded(call: Call, row: Row) -> bool:
    nothing = int(row.get("no-seed", 0))
    seeds = [seed for spec in row["own-seed"].split() if (seed := call.argument(spec))]
    if not seeds:
        return "default-seed" not in row
    has_fallback = isinstance(call.argument_node(row["own-seed"].split()[0]), ast.BoolOp)
    may_be_missing = (any(o.default in (nothing, None) for o in seed.options) for seed in seeds)
    return all(may_be_missing) and not has_fallback


def _may_be_compiled(call: Call) -> bool:
    functions = (entry.function.node for entry in call.within(Entry) if entry.function)
    is_wrapped = any(scope.api in tables.api_set(_COMPILERS) for scope in call.within(Callback))
    return is_wrapped or any(getattr(node, "name", "") == "construct" for node in functions)


def _draw_seed(program: Program, call: Call, row: Row) -> Fix | None:
    if not call.is_plain or ("stateless" in row and not _is_used_at_once(program, call)):
        return None
    seed = drawn_or_recorded(program, call, otherwise=row.get("no-seed", "0"))
    keyword, position = parameter(row["own-seed"].split()[0])
    written = call.argument_node(keyword, position)
    if written and not _is_literal(written):
        if "no-seed" in row:
            return None
        fallback = f"({seed.template})" if " if " in seed.template else seed.template
        seed = Code(f"${{0}} or {fallback}", (text(call, written),))
    edit = SetArgument(at(call), keyword, seed, position)
    return Fix("Give it a seed of its own", (edit,))


def _is_used_at_once(program: Program, primitive: Call) -> bool:
    uses = program.calls(f"{primitive.api}.__call__")
    return any(isinstance(use.node, ast.Call) and use.node.func is primitive.node for use in uses)


def _is_literal(node: ast.expr) -> bool:
    return isinstance(node.operand if isinstance(node, ast.UnaryOp) else node, ast.Constant)
