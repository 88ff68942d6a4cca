"""What a launch draws for itself: the name of its folder, a port, or the values that it tries."""

import ast
import re
from collections.abc import Iterable

from porter.analysis import dump_guard
from porter.analysis.api_tables import is_call, section
from porter.analysis.dataflow import ancestors
from porter.analysis.paths import is_called_often
from porter.analysis.program import Program
from porter.analysis.randomness.generators import private_draws
from porter.analysis.randomness.seed_values import volatile_origin
from porter.analysis.randomness.sources import find_sources
from porter.analysis.trace import Call, Callback, Iteration, Loop
from porter.analysis.values import Instance, Member, Symbol, Unpacked, Value

_NAMES, _TRIES = "gives every launch the same name or port", "makes every launch try the same value"

_PLAIN = "{builtins,os,pathlib,math,random,secrets,numpy,time,datetime,uuid,tempfile,hashlib}.*"
_PLAIN_METHODS = ("format", "join", "item", "strftime", "lower", "upper", "replace", "hexdigest")
_SIZES = ("len", "shape", "size", "ndim")
_ARRAY_AT = {"uniform": 2, "normal": 2, "randint": 2, "choice": 1, "rand": 0, "randn": 0}


class Launches:
    def __init__(self, program: Program) -> None:
        self._program = program
        sources = find_sources(program)
        draws = [s.call for s in sources if s.is_on_the_host and not s.seed]
        draws += program.derive(private_draws)
        draws = [c for c in draws if "SystemRandom" not in c.api]
        draws = [c for c in draws if c.api.startswith(("random.", "numpy.", "?.", "scipy.stats."))]
        self.draws: dict[Call, str] = {}
        """Each such draw, with what a seed would do to it."""
        if draws:
            named, tuned = (program.derive(_flowing_into, kind) for kind in ("name", "tuned"))
            is_named = any(_is_unique(value) for value in named)
            for call in draws:
                is_named_by_it = call in named and call.name != "permutation"
                if is_named_by_it or (_is_assigned(call, "name") and not _is_called_back(call)):
                    self.draws[call] = _NAMES
                elif (call in tuned or _is_assigned(call, "tuned")) and _is_tried(call, is_named):
                    self.draws[call] = _TRIES

    def only_names(self, call: Call) -> bool:
        """Whether `call` is a draw or a generator that serves only to name a launch."""
        draws = self._program.derive(private_draws).items()
        uses = [draw for draw, made in draws if made[0] is call] or [call]
        return all(self.is_in_a_name(use) or _is_assigned(use, "name") for use in uses)

    def is_in_a_name(self, value: Value) -> bool:
        return value in self._program.derive(_flowing_into, "name")


def is_unseeded_copy(call: Call) -> bool:
    """Whether `call` is what `unseed` wrote."""
    owner = getattr(call.callee_node, "value", None)
    return isinstance(owner, ast.IfExp) and dump_guard.is_test(owner.test)


def _flowing_into(program: Program, kind: str) -> set[Value]:
    """All that the names, or else the hyperparameters, are computed from by plain Python."""
    keywords = section(f"{kind}-keywords").split()
    roots = [v for call in program.of(Call) for k, v in call.kwargs.items() if k in keywords]
    if kind == "tuned":
        roots += (value for call in program.calls(section("tuned")) for value in _settings(call))
        roots += (value for call in program.calls("*.batch") for value in call.args[:1])
    else:
        for call in program.calls(section("namers")):
            roots += call.callee.inputs if call.name == "mkdir" and call.receiver else call.args[:1]
        for call in program.calls(section("second-namers")):
            roots += call.args[1:2]
        roots += (call.args[0] for call in program.calls("builtins.open") if _writes(call))
    return set(ancestors(roots, stop=_is_data))


def _settings(call: Call) -> Iterable[Value]:
    is_use = call.name in ("__call__", "minimize", "apply_gradients", "apply") or call.receiver
    kept = (value for name, value in call.kwargs.items() if name not in ("weights", "seed"))
    return () if is_use else (*call.args, *kept)


def _writes(call: Call) -> bool:
    mode = call.argument("mode", 1)
    return bool(call.args and mode and set(str(mode.default)) & set("wax"))


def _is_data(value: Value) -> bool:
    if isinstance(value, Call | Member) and value.name in _SIZES:
        return True
    if isinstance(value, Call):
        is_draw = value.receiver is not None and value.name in (*_ARRAY_AT, "integers", "rvs")
        is_plain = is_call(value, f"{_PLAIN} scipy.stats.*")
        return not (is_plain or is_draw or value.name in _PLAIN_METHODS)
    if isinstance(value, Iteration):
        return _is_data(value.over)
    return isinstance(value, Instance | Unpacked | Symbol)


def _is_unique(value: Value) -> bool:
    """Whether `value` makes a name that no other launch has."""
    is_own = is_call(value, "tempfile.* uuid.*")
    return is_own or (isinstance(value, Call) and volatile_origin(value) is not None)


def _is_assigned(call: Call, kind: str) -> bool:
    """Whether `call` is in the value of a variable or a key whose name is of this kind."""
    statement = call.statement
    targets = statement.targets if isinstance(statement, ast.Assign) else []
    names = (re.split(r"\W+", ast.unparse(target).lower().rstrip("'\"]"))[-1] for target in targets)
    return any(re.search(section(f"{kind}-words"), name) for name in names)


def _is_called_back(call: Call) -> bool:
    return any(map(is_called_often, call.within(Callback)))


def _is_tried(call: Call, is_named: bool) -> bool:
    """Whether a hyperparameter is one number, drawn once or by a launch that names its folder."""
    position = _ARRAY_AT.get(call.name, 0 if call.name.startswith("random") else None)
    is_array = call.api.startswith("numpy.") and call.argument("size", position) is not None
    is_search = any(isinstance(loop.node, ast.stmt) for loop in call.within(Loop))
    return not is_array and not _is_called_back(call) and (is_named or not is_search)
