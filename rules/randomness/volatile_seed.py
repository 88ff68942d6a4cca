import ast
from collections.abc import Iterator

from porter.analysis.api_tables import rows, section
from porter.analysis.paths import together
from porter.analysis.program import Program
from porter.analysis.randomness.generators import seed_calls
from porter.analysis.randomness.launches import Launches
from porter.analysis.randomness.seed_values import may_be_none, volatile_origin
from porter.analysis.randomness.seeds import Seeds
from porter.analysis.randomness.sources import find_sources
from porter.analysis.trace import Call
from porter.analysis.values import NONE, Value
from porter.lint.editing import at
from porter.lint.rule import Diagnostic, ProgramRule
from porter.rewrite.edits import Code, Edit, Fix, Replace
from porter.seeding.expressions import DRAWN_SEED, drawn_seed, give_seed, while_recording, with_rank
from porter.seeding.variety import Variety

_Seed = tuple[Call, str, Value, str, tuple[Call, str] | None]
_EXAMPLE = """
import time

import keras

keras.utils.set_random_seed(%s)
started = time.time()
keras.models.load_model("start.keras").fit(x, y)
"""


class VolatileSeed(ProgramRule):
    """A seed is taken from the clock, the process id or the like, or is None.

    A fixed seed further up does not help, since this one replaces it. A flag whose default is None
    counts as None.
    """

    code = "RND007"
    name = "volatile-seed"
    why = "The program looks seeded, and still draws other numbers on every run."
    fix_safety = (
        "Unsafe for the clock and for a plain None, which the author chose. Safe for a variable "
        "that may be None: it gets a fallback, and any value that it is given still counts. Calls "
        "that shared a seed, to shuffle samples and labels alike, still do, or get no fix. Ranks "
        "keep different seeds. A seed that names a folder is replaced only while porter records."
    )
    source = "Observed on TensorFlow 1.15, 2.15 and 2.22."
    bad = (
        _EXAMPLE % "int(time.time())",
        """
        import argparse

        import keras
        import numpy as np

        parser = argparse.ArgumentParser()
        parser.add_argument("--seed", type=int)
        args = parser.parse_args()
        np.random.seed(args.seed)
        keras.models.load_model("start.keras").fit(x, y)
        """,
    )
    good = (_EXAMPLE % "0",)

    def check(self, program: Program) -> Iterator[Diagnostic]:
        seeds = [(*found, volatile_origin(found[2])) for found in _seeds(program)]
        for call, spec, seed, generator, origin in seeds:
            is_global = generator not in ("own", "private")
            node = call.argument_node(spec)
            if origin:
                users = {c.node: g for c, _, _, g, o in seeds if o and _is_one(o[0], origin[0])}
                is_renewed = program.runs_often(origin[0])
                first = next(found for found in seeds if found[0].node in users)
                is_literal = not is_renewed and _is_the_first(first[0], first[3], seeds)
                common = self._value(program, origin[0], set(users.values()), is_literal, origin[0])
                edit = _replace_origin(origin[0], common, list(users))
                if not edit and not (len(users) > 1 and (is_renewed or not is_literal)):
                    is_literal &= len(users) > 1 or (is_global and not program.runs_often(call))
                    value = self._value(program, call, set(users.values()), is_literal, origin[0])
                    edit = Replace(at(call, node), value) if node else None
                fix = edit and Fix("Replace the changing seed", (edit,), safe=False)
                message = f"{call.label} is seeded from {origin[1]}"
            elif is_global and may_be_none(seed, call):
                is_variable = node is not None and not isinstance(node, ast.Constant)
                is_once = not program.runs_often(call)
                is_literal = is_once and _is_the_first(call, generator, seeds)
                value = self._value(program, call, {generator}, is_literal)
                edit = give_seed(call, spec, value)
                fix = edit and Fix("Give the seed a value", (edit,), safe=is_variable)
                detail = "is None unless it is set" if is_variable else "is None"
                message = f"The seed of {call.label} {detail}, which asks for a new one each run"
            else:
                continue
            if fix:
                cures = program.derive(Variety, self.options).cures(generator.split())
                # An op's own seed is left to the next round, which would edit the same argument.
                cures = [edit for edit in cures if edit.at != at(call)]
                fix = fix._replace(edits=tuple(dict.fromkeys([*fix.edits, *cures])))
            yield Diagnostic(at(call), message, fix, summed=call.script is not program.script)

    def _value(
        self,
        program: Program,
        site: Call,
        generators: set[str],
        is_literal: bool,
        origin: Call | None = None,
    ) -> Code:
        """A seed for `site`, in place of the one from `origin` or else of None.

        If it would take variety away, it applies only while recording.
        """
        variety = program.derive(Variety, self.options)
        literal = Code(str(self.options.seed))
        if is_literal:
            seed = with_rank(program, literal, site)
        else:
            seed = drawn_seed(program, site, "numpy" if "numpy" in generators else "python")
        is_named = program.derive(Launches).is_in_a_name(origin or site)
        is_harmful = is_named or variety.must_stay_unseeded(" ".join(generators).split())
        if "own" in generators:
            is_harmful |= any(hazard.source.seed and not hazard.cure for hazard in variety.hazards)
        if seed and not is_harmful:
            return seed
        fallback = literal if is_literal else DRAWN_SEED
        return while_recording(seed or fallback, "${it}" if origin else "None")


def _is_the_first(call: Call, generators: str, seeds: list[_Seed]) -> bool:
    """Whether no other seed of its generators comes first, whose stream a literal could replay."""
    return not any(
        other.index < call.index
        and together(other, call)
        and not set(theirs.split()).isdisjoint(generators.split())
        for other, _, _, theirs, _ in seeds
    )


def _seeds(program: Program) -> Iterator[tuple[Call, str, Value, str]]:
    """Each call with a seed: its parameter, the seed, and its generators, `private` or `own`."""
    for call, row in program.match(seed_calls()):
        seed = call.argument(row["seed"])
        if seed or not call.is_open:
            yield call, row["seed"], seed or NONE, row["generators"]
    for call, row in program.match(rows("private-generators")):
        if "seed" in row and (seed := call.argument(row["seed"])):
            yield call, row["seed"], seed, "private"
    for call in program.calls(section("private-seeds")):
        yield call, "seed@0", call.argument("seed", 0) or NONE, "private"
    for call, spec, generator in program.derive(Seeds, None).settings():
        yield call, spec, call.argument(spec) or NONE, generator
    for source in find_sources(program):
        if source.seed:
            given = [*source.call.kwargs.items(), *enumerate(source.call.args)]
            key = next((key for key, value in given if value is source.seed), "seed")
            yield source.call, key if isinstance(key, str) else f"@{key}", source.seed, "own"


def _is_one(origin: Call, other: Call) -> bool:
    """Whether two readings give one seed, as `int(time.time())` does on nearby lines."""
    if origin.frame is not other.frame or not isinstance(origin.statement, ast.Expr):
        return origin.node is other.node
    return ast.dump(origin.statement) == ast.dump(other.statement)


def _replace_origin(origin: Call, seed: Code, users: list[ast.expr | ast.stmt]) -> Edit | None:
    """Change `seed = int(time.time())` itself, so that logs and all other uses stay true."""
    statement = origin.statement
    if not isinstance(statement, ast.Assign) or any(n in users for n in ast.walk(statement)):
        return None
    if not all(_is_a_seed(origin, target, users) for target in statement.targets):
        return None
    node = statement.value
    while isinstance(node, ast.BoolOp | ast.IfExp):
        arms = node.values if isinstance(node, ast.BoolOp) else [node.body, node.orelse]
        if not (arm := next((a for a in arms if origin.node in ast.walk(a)), None)):
            break
        node = arm
    return Replace(at(origin, node), seed)


def _is_a_seed(origin: Call, target: ast.expr, users: list[ast.expr | ast.stmt]) -> bool:
    """Whether a variable is named like a seed, or is local and used for nothing but seeding."""
    if "seed" in ast.unparse(target).lower():
        return True
    if not (isinstance(target, ast.Name) and origin.frame.function):
        return False
    known = {target, *(node for user in users for node in ast.walk(user))}
    names = (n for n in ast.walk(origin.frame.function.node) if isinstance(n, ast.Name))
    return all(name in known for name in names if name.id == target.id)
