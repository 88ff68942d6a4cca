import ast
from collections.abc import Iterator

from porter.analysis import insertion
from porter.analysis.api_tables import Row, listed, rows
from porter.analysis.program import Program
from porter.analysis.randomness.launches import Launches
from porter.analysis.randomness.processes import starts_processes
from porter.analysis.randomness.ranks import Ranks
from porter.analysis.randomness.seed_values import may_be_none
from porter.analysis.randomness.seeds import Seeds
from porter.analysis.randomness.sources import is_given
from porter.analysis.trace import Call
from porter.analysis.values import NONE
from porter.lint.editing import at, insert
from porter.lint.rule import Diagnostic, ProgramRule
from porter.rewrite.edits import Code, Edit, Fix, Replace
from porter.seeding.expressions import (
    DRAWN_SEED,
    drawn_seed,
    give_seed,
    guarded,
    while_recording,
    with_rank,
    within,
)

_EXAMPLE = """
import keras
import numpy as np

keras.utils.set_random_seed(7)
order = np.random.default_rng(%s).permutation(len(x))
keras.models.load_model("start.keras").fit(x[order], y[order])
"""


class PrivateGenerator(ProgramRule):
    """A generator with a state of its own is made without a seed.

    It takes its state from the operating system, so no global seed has any effect on it.
    """

    code = "RND006"
    name = "private-generator"
    why = "Its numbers differ on every run, whatever else is seeded."
    fix_safety = (
        "Safe: the generator gets a seed that no other has. One that is made many times, or in a "
        "program with several ranks or with a seed of its own, takes a new seed each time from the "
        "seeded global generator. Where launches draw their own names or values, the seed applies "
        "only while porter records. `SystemRandom` takes no seed and has no fix; nor have Gym's "
        "environments and scikit-image's noise, whose seeds are spelled by version."
    )
    source = "Observed with NumPy 1.18 to 2.4 and TensorFlow 2.15 and 2.22."
    bad = (
        _EXAMPLE % "",
        """
        import tensorflow as tf

        noise = tf.random.get_global_generator().normal(x.shape)
        more = tf.random.Generator.from_non_deterministic_state().normal(x.shape)
        tf.keras.models.load_model("start.keras").fit(x + noise + more, y)
        """,
    )
    good = (_EXAMPLE % "0",)

    def check(self, program: Program) -> Iterator[Diagnostic]:
        unseeded = [
            (call, row)
            for call, row in program.match(rows("private-generators"))
            if _lacks_seed(program, call, row)
        ]
        for call, row in unseeded:
            edit = self._edit(program, call, row, is_alone=len(unseeded) == 1)
            yield Diagnostic(
                at(call),
                f"{call.label} takes its state from the operating system, not from any seed",
                edit and Fix("Give each private generator a seed", (edit,)),
                summed=call.script is not program.script,
            )

    def _edit(self, program: Program, call: Call, row: Row, is_alone: bool) -> Edit | None:
        if "from" not in row:
            return None
        is_for_launches = bool(program.derive(Launches).draws)
        literal = Code(str(self.options.seed + 1))
        if "setter" in row:
            return _set_global(program, row, literal, is_for_launches)
        seeds = program.derive(Seeds, program.version(self.options.framework_version))
        is_one_process = not (program.derive(Ranks).reader or starts_processes(program))
        is_single = is_alone and call.script is program.script and is_one_process
        is_literal = is_single and not seeds.values and not program.runs_often(call)
        seed = literal if is_literal else drawn_seed(program, call, row["from"])
        is_recorded = is_for_launches or not seed
        seed = seed or DRAWN_SEED
        if "instead" not in row:
            return give_seed(call, row["seed"], while_recording(seed) if is_recorded else seed)
        func = call.callee_node
        if not isinstance(func, ast.Attribute) or call.args or call.kwargs:
            return None
        code = Code(f"${{0}}.{row['instead']}({seed.template})", (ast.unparse(func.value),))
        return Replace(at(call), while_recording(code, "${it}") if is_recorded else code)


def _set_global(program: Program, row: Row, seed: Code, is_recorded: bool) -> Edit | None:
    if starts_processes(program):
        return None
    ranked = with_rank(program, seed, None)
    code = within(row["set-by"], ranked or seed)
    place = insertion.preamble(program, program.calls(row["apis"])[0])
    return insert(place, guarded(code) if is_recorded or not ranked else code, 50, paragraph=True)


def _lacks_seed(program: Program, call: Call, row: Row) -> bool:
    if any(is_given(call.argument(spec)) for spec in row.get("unless", "").split()):
        return False
    if "from" not in row and program.derive(Launches).only_names(call):
        return False
    if "seeded-later" in row:
        methods = (c for c in program.of(Call) if c.receiver and c.index > call.index)
        return not any(c.name == "seed" or "seed" in c.kwargs for c in methods)
    if "seed" in row:
        seed = call.argument(row["seed"])
        is_hidden = seed is None and (call.is_open or call.kwargs)
        if is_hidden or not may_be_none(seed or NONE, call):
            return False
    if any(setter.index < call.index for setter in program.calls(row.get("setter", ""))):
        return False
    made = set(program.calls(row["apis"]) if "setter" in row else [call])
    uses = (c for c in program.of(Call) if any(made.intersection(v.options) for v in c.inputs))
    if (first := next(uses, None)) is None:
        return "from" not in row or call.frame.function is not None
    return not (first.api in listed("reseeds") and (first.args or first.kwargs))
