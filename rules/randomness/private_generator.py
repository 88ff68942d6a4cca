from __future__ import annotations

import ast
from collections.abc import Iterator

from porter import tables
from porter.analysis import insertion
from porter.analysis.program import Program
from porter.analysis.trace import Call
from porter.analysis.values import NONE
from porter.lint.editing import at, insert
from porter.lint.rule import Diagnostic, ProgramRule
from porter.rewrite.edits import Code, Edit, Fix, Replace
from porter.rules.randomness import _choice
from porter.rules.randomness._drawn_seeds import drawn_seed
from porter.rules.randomness._launches import Launches
from porter.rules.randomness._processes import starts_processes
from porter.rules.randomness._ranks import find_ranks, with_rank
from porter.rules.randomness._seed_argument import give_seed
from porter.rules.randomness._seeds import Seeds, rows
from porter.rules.randomness._switches import arguments, is_given
from porter.rules.randomness._tables import parameter, table

_GLOBAL = "tensorflow.random.get_global_generator"
_SET_GLOBAL = (
    "${tensorflow.random.set_global_generator}(${tensorflow.random.Generator}.from_seed(%s))"
)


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
        """
        import keras
        import numpy as np

        keras.utils.set_random_seed(7)
        order = np.random.default_rng().permutation(len(x))
        keras.models.load_model("start.keras").fit(x[order], y[order])
        """,
        """
        import tensorflow as tf

        noise = tf.random.get_global_generator().normal(x.shape)
        more = tf.random.Generator.from_non_deterministic_state().normal(x.shape)
        tf.keras.models.load_model("start.keras").fit(x + noise + more, y)
        """,
    )
    good = (
        """
        import keras
        import numpy as np

        order = np.random.default_rng(0).permutation(len(x))
        keras.models.load_model("start.keras").fit(x[order], y[order])
        """,
    )

    def check(self, program: Program) -> Iterator[Diagnostic]:
        unseeded = [
            (call, row)
            for call, row in program.match(rows("private"))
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

    def _edit(
        self, program: Program, call: Call, row: dict[str, str], is_alone: bool
    ) -> Edit | None:
        if "from" not in row:
            return None
        seeds = program.derive(Seeds, program.version(self.options.framework_version))
        is_one_process = not (find_ranks(program) or starts_processes(program))
        is_single = is_alone and call.script is program.script and is_one_process
        is_literal = is_single and not seeds.values and not _choice.runs_often(program, call)
        is_for_launches = bool(program.derive(Launches).draws)
        drawn = drawn_seed(program, call, row["from"])
        seed = Code(str(self.options.seed + 1)) if is_literal else drawn
        is_recorded = is_for_launches or not seed
        seed = seed or Code("${random.randrange}(2**31)")
        if call.api == _GLOBAL:
            return self._set_global(program, is_for_launches)
        if is_recorded and "instead" not in row:
            seed = _choice.while_recording(seed)
        if "instead" not in row:
            return give_seed(call, row["seed"], seed)
        func = call.callee_node
        if not isinstance(func, ast.Attribute) or call.args or call.kwargs:
            return None
        code = Code(f"${{0}}.{row['instead']}({seed.template})", (ast.unparse(func.value),))
        return Replace(at(call), _choice.while_recording(code, "${it}") if is_recorded else code)

    def _set_global(self, program: Program, is_recorded: bool) -> Edit | None:
        if starts_processes(program):
            return None
        literal = Code(str(self.options.seed + 1))
        ranked = with_rank(program, literal, None)
        code = _choice.within(_SET_GLOBAL, ranked or literal)
        if is_recorded or not ranked:
            code = _choice.within(f"if {_choice.IS_RECORDING.template}:\n    %s", code)
        return insert(
            insertion.preamble(program, program.calls(_GLOBAL)[0]), code, 50, paragraph=True
        )


def _lacks_seed(program: Program, call: Call, row: dict[str, str]) -> bool:
    if any(map(is_given, arguments(call, row.get("unless", "")))):
        return False
    if "from" not in row and program.derive(Launches).only_names(call):
        return False
    if "seeded-later" in row:
        methods = (c for c in program.of(Call) if c.receiver and c.index > call.index)
        return not any(c.name == "seed" or "seed" in c.kwargs for c in methods)
    if "seed" in row:
        seed = call.argument(*parameter(row["seed"]))
        is_hidden = seed is None and (call.is_open or call.kwargs)
        if is_hidden or not _choice.may_be_none(seed or NONE, call):
            return False
    makers = program.calls(_GLOBAL) if call.api == _GLOBAL else [call]
    if call.api == _GLOBAL and any(
        setter.index < call.index
        for setter in program.calls("tensorflow.random.set_global_generator")
    ):
        return False
    made = set(makers)
    uses = (
        use
        for use in program.of(Call)
        if any(not made.isdisjoint(value.options) for value in use.inputs)
    )
    if (first := next(uses, None)) is None:
        return "from" not in row or call.frame.function is not None
    return not (
        first.api in tables.api_set(table("seeds")["reseeds"]) and (first.args or first.kwargs)
    )
