"""Seeds that are drawn from a global generator: the same in each run, yet another one each time."""

from __future__ import annotations

from porter.analysis import dump_guard
from porter.analysis.paths import together
from porter.analysis.program import Program
from porter.analysis.trace import Site
from porter.rewrite.edits import Code
from porter.rules.randomness import _choice
from porter.rules.randomness._processes import child_of, starts_processes
from porter.rules.randomness._ranks import depends_on_rank, with_rank
from porter.rules.randomness._seeds import Seeding, Seeds

_DRAWS = {"numpy": "${numpy.random.randint}(2**31)", "python": "${random.randrange}(2**31)"}


def drawn_seed(program: Program, site: Site, preferred: str = "python") -> Code | None:
    """A seed for `site`, unless the script's own seeds would make every generator repeat it.

    A forked child has a copy of NumPy's state, while Python seeds `random` anew in it.
    """
    names = [preferred if preferred in _DRAWS else "python", *_DRAWS]
    for name in ["python"] if program.derive(starts_processes) else names:
        fixed = _fixed_seeds(program, name)
        if _is_replayed(program, fixed) or (fixed and child_of(site)):
            continue
        is_shared = any(seeding.value and not depends_on_rank(seeding.value) for seeding in fixed)
        draw = Code(_DRAWS[name])
        if seed := (with_rank(program, draw, site) if is_shared else draw):
            return seed
    return None


def drawn_or_recorded(
    program: Program, site: Site, preferred: str = "python", otherwise: str = "None"
) -> Code:
    """As `drawn_seed`, but where that has none, one that applies only while recording."""
    seed = drawn_seed(program, site, preferred)
    return seed or _choice.while_recording(Code(_DRAWS["python"]), otherwise)


def _fixed_seeds(program: Program, generator: str) -> list[Seeding]:
    return [
        seeding
        for seeding in program.derive(Seeds, None).of(generator)
        if is_in_force(seeding) and seeding.value and not _choice.varies(seeding.value)
    ]


def _is_replayed(program: Program, fixed: list[Seeding]) -> bool:
    """Whether a generator may be set to the same state twice in one run."""
    return any(_choice.runs_often(program, seeding.site) for seeding in fixed) or any(
        together(seeding.site, earlier.site)
        for index, seeding in enumerate(fixed)
        for earlier in fixed[:index]
    )


def is_real(seeding: Seeding) -> bool:
    """Whether a seed is the same in each run, as one from the clock or a None is not."""
    seed = seeding.value
    return not (
        not seed or _choice.volatile_origin(seed) or _choice.may_be_none(seed, seeding.site)
    )


def is_in_force(seeding: Seeding) -> bool:
    """Whether a real seed is set in ordinary runs too, and not only in recorded ones."""
    is_recorded = dump_guard.is_guarded(seeding.site) or dump_guard.holds(seeding.value)
    return not is_recorded and is_real(seeding)
