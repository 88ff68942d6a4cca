"""The code of a seed: the user's own, one for each rank, or one that is drawn anew each time."""

import ast
import textwrap

from porter.analysis import syntax
from porter.analysis.paths import path_to, together
from porter.analysis.program import Program
from porter.analysis.randomness.processes import child_of, starts_processes
from porter.analysis.randomness.ranks import Ranks, depends_on_rank
from porter.analysis.randomness.seed_values import varies
from porter.analysis.randomness.seeds import Seeding, Seeds
from porter.analysis.trace import Call, Callback, Site, parameter
from porter.analysis.values import NONE, Flag, Value
from porter.lint.editing import at, text
from porter.rewrite.edits import Code, Edit, Replace, SetArgument

IS_RECORDING = Code('"PORTER_DUMP_DIR" in ${os.environ}')
DRAWN_SEED = Code("${random.randrange}(2**31)")
"""The same in each run of a seeded program, yet another number each time."""
_DRAWS = {"numpy": Code("${numpy.random.randint}(2**31)"), "python": DRAWN_SEED}


def while_recording(seed: Code, otherwise: str = "None") -> Code:
    """An expression that gives `seed` only in a recorded run."""
    return seed._replace(template=f"{seed.template} if {IS_RECORDING.template} else {otherwise}")


def guarded(statements: Code) -> Code:
    """`statements` under an `if` that only a recorded run enters."""
    body = textwrap.indent(statements.template, "    ")
    return statements._replace(template=f"if {IS_RECORDING.template}:\n{body}")


def within(template: str, seed: Code) -> Code:
    """`seed` in the place of `%s`."""
    return seed._replace(template=template % seed.template)


def plus(seed: Code, offset: int | str | None) -> Code:
    if isinstance(offset, int) and seed.template.isdigit():
        return Code(str(int(seed.template) + offset))
    return seed._replace(template=f"{seed.template} + {offset}") if offset else seed


def spelled(seed: Value, site: Site, program: Program) -> Code | None:
    """The user's own seed as it can be written at `site`."""
    is_in_main = any(site.within(Callback)) and not isinstance(site.scope, Callback)
    is_parsed = is_in_main or not (program.calls("absl.app.run") or "absl" in program.packages)
    name = site.spell(seed) if is_parsed or not isinstance(seed, Flag) else None
    return Code("${0}", (name,)) if name else None


def with_rank(program: Program, seed: Code, site: Site | None) -> Code | None:
    """`seed` plus the rank, unless that cannot be read at `site`. No site stands for the start."""
    ranks = program.derive(Ranks).reader
    if not ranks:
        return seed
    if ranks.flag and site and (flag := spelled(ranks.flag, site, program)):
        return plus(seed, flag.quoted[0])
    init = ranks.needs
    is_ready = not init or (
        site and init.index <= site.index and path_to(init).items() <= path_to(site).items()
    )
    return plus(seed, ranks.template) if ranks.template and is_ready else None


def drawn_seed(program: Program, site: Site, preferred: str = "python") -> Code | None:
    """A seed for `site`, unless the script's own seeds would make every generator repeat it.

    A forked child has a copy of NumPy's state, while Python seeds `random` anew in it.
    """
    for name in ["python"] if program.derive(starts_processes) else [preferred, *_DRAWS]:
        given = program.derive(Seeds, None).of(name)
        fixed = [s for s in given if s.is_in_force and not varies(s.value or NONE)]
        if _is_replayed(program, fixed) or (fixed and child_of(site)):
            continue
        is_shared = any(not depends_on_rank(seeding.value or NONE) for seeding in fixed)
        if seed := (with_rank(program, _DRAWS[name], site) if is_shared else _DRAWS[name]):
            return seed
    return None


def drawn_or_recorded(program: Program, site: Site, otherwise: str = "None") -> Code:
    """As `drawn_seed`, but where that has none, one that applies only while recording."""
    return drawn_seed(program, site) or while_recording(DRAWN_SEED, otherwise)


def _is_replayed(program: Program, fixed: list[Seeding]) -> bool:
    """Whether a generator may be set to the same state twice in one run."""
    return any(program.runs_often(seeding.site) for seeding in fixed) or any(
        together(seeding.site, earlier.site)
        for index, seeding in enumerate(fixed)
        for earlier in fixed[:index]
    )


def give_seed(call: Call, spec: str, seed: Code) -> Edit | None:
    """Pass `seed` where the call has none. A variable that may hold one still has its way."""
    keyword, position = parameter(spec)
    node = call.argument_node(keyword, position)
    match node:
        case ast.Call(ast.Attribute(attr="get_flag_value"), [_, ast.Constant(None) as fallback]):
            node = fallback
    hole = f"${{{len(seed.quoted)}}}"
    if isinstance(node, ast.Constant):
        return Replace(at(call, node), seed)
    if node and syntax.is_reference(node):
        fallback_seed = f"({seed.template})" if " if " in seed.template else seed.template
        template = f"{fallback_seed} if {hole} is None else {hole}"
        return Replace(at(call, node), Code(template, (*seed.quoted, text(call, node))))
    if node or not call.is_plain or not isinstance(call.node, ast.Call):
        return None
    if position == 0 and not call.kwargs:
        callee = text(call, call.node.func)
        return Replace(at(call), Code(f"{hole}({seed.template})", (*seed.quoted, callee)))
    return SetArgument(at(call), keyword, seed, position)


def replace_seed(seeding: Seeding, seed: Code) -> Edit | None:
    return Replace(at(seeding.site, seeding.node), seed) if seeding.node else None
