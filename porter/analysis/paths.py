"""Control flow: the calls and choices on the way to a site, and what one run can pass."""

from porter.analysis.trace import Branch, Callback, Entry, Fork, Loop, Site
from porter.analysis.values import NOTHING, Flag

Path = dict[Fork | Flag, int]
"""The arm that is taken at each fork. Tests of one flag count as one fork."""


def callers(site: Site) -> list[Site]:
    """The calls and imports that lead to `site`, from the script's top level, and then `site`."""
    return [*reversed(list(site.within(Entry))), site]


def is_repeated(site: Site) -> bool:
    """Whether a loop or a framework may run `site` many times."""
    return repetition(site) is not None


def repetition(site: Site, made: Site | None = None) -> Site | None:
    """The innermost loop or callback that runs `site` many times, and does not hold `made`."""
    scopes = (s for s in site.within(Site) if isinstance(s, Loop) or is_called_often(s))
    return next((scope for scope in scopes if not (made and made.is_inside(scope))), None)


def is_called_often(scope: Site) -> bool:
    """Whether `scope` is a callback other than the script's `main`."""
    return isinstance(scope, Callback) and scope.api != "absl.app.run"


def path_to(site: Site) -> Path:
    return dict(choice(branch) for branch in site.within(Branch) if not is_forced(branch))


def arms(site: Site) -> Path:
    """As `path_to`, but every fork counts, and counts by itself."""
    return {branch.fork: branch.arm for branch in site.within(Branch)}


def choice(branch: Branch) -> tuple[Fork | Flag, int]:
    test = branch.fork.test
    return test if isinstance(test, Flag) else branch.fork, branch.arm


def is_forced(branch: Branch) -> bool:
    """Whether the other arms end the process."""
    return branch.fork.open == {branch.arm}


def agree(first: Path, second: Path) -> bool:
    return all(second.get(fork, arm) == arm for fork, arm in first.items())


def together(first: Site, second: Site) -> bool:
    """Whether one run can pass both."""
    return agree(path_to(first), path_to(second))


def cover(paths: list[Path], taken: Path) -> bool:
    """Whether every run that makes the `taken` choices follows one of `paths`."""
    possible = [path for path in paths if agree(path, taken)]
    undecided = [[fork for fork in path if fork not in taken] for path in possible]
    if not all(undecided):
        return True
    arms_of: dict[Fork | Flag, set[int]] = {}
    for path, forks in zip(possible, undecided, strict=True):
        for fork in forks:
            arms_of.setdefault(fork, set()).add(path[fork])
    for fork, arms in arms_of.items():
        if arms >= (every := fork.open if isinstance(fork, Fork) else {0, 1}):
            return all(cover(possible, {**taken, fork: arm}) for arm in every)
    return False


def always_precedes(earlier: Site, later: Site) -> bool:
    return earlier.index < later.index and path_to(earlier).items() <= path_to(later).items()


def is_default(branch: Branch) -> bool | None:
    """Whether this is the arm taken when the flags are left alone, if that is known."""
    test = branch.fork.test
    return None if not test or test.default is NOTHING else bool(test.default) == (branch.arm == 0)


def is_off_by_default(site: Site) -> bool:
    """Whether it takes a command-line flag to get to `site`."""
    return any(is_default(branch) is False for branch in site.within(Branch))
