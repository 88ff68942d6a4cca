"""What a program has of iteration offload, for each call that trains."""

from functools import cached_property

from porter.analysis import paths
from porter.analysis.dataflow import ancestors
from porter.analysis.program import Program
from porter.analysis.trace import Call, Store
from porter.analysis.values import UNKNOWN, Value
from porter.ascend.options import LOOP_SIZE, OPTIMIZER, Option, OptionValue, options_of
from porter.frameworks.tensorflow.estimators import EstimatorRun, train_op
from porter.frameworks.tensorflow.training import fetches

DATA_OFFLOAD = "enable_data_pre_proc"
OP_NAME = "IterationOp"
LOOP_CALLS = "npu_bridge.util.set_iteration_per_loop *.load_iteration_per_loop_var"
_NPU_ESTIMATORS = ("NPUEstimator", "model_to_npu_estimator")


class Recipe:
    """`kind` is `estimator`, `npu-estimator`, `session` or `keras`."""

    def __init__(self, program: Program, call: Call, style: str) -> None:
        self.program = program
        self.call = call
        self.run = EstimatorRun(program, call)
        self.kind = "session" if style == "slim" else style
        if style == "estimator" and any(c.name in _NPU_ESTIMATORS for c in self.run.constructors):
            self.kind = "npu-estimator"

    @property
    def is_estimator(self) -> bool:
        return self.kind in ("estimator", "npu-estimator")

    @cached_property
    def options(self) -> list[Option]:
        """The adapter's options that reach this run."""
        given = self._settings
        return [o for o in self._options if given is None or not given.isdisjoint(o.configs)]

    @cached_property
    def stray_options(self) -> list[Option]:
        """Those that are set on a config which nothing is given."""
        others = (option for option in self._options if option not in self.options)
        return [o for o in others if self.program.derive(_in_use).isdisjoint(o.configs)]

    def option(self, key: str) -> Option | None:
        return next((option for option in reversed(self.options) if option.key == key), None)

    @cached_property
    def npu_configs(self) -> list[Call]:
        return [config for config in self.run.configs if config.name == "NPURunConfig"]

    @cached_property
    def hooks(self) -> list[Call]:
        """Each `SetIterationsVarHook` that this run is given."""
        given = set(ancestors([*self.call.inputs, *self.run.specs]))
        plan = self.run.plan if self.kind == "estimator" else None
        is_lost = _has_unknown_part(plan and plan.argument("hooks", self.run.hooks_position))
        return [hook for hook in self.all_hooks if hook in given or is_lost]

    @cached_property
    def all_hooks(self) -> list[Call]:
        return self._on_the_way("npu_bridge.SetIterationsVarHook")

    @cached_property
    def loop_calls(self) -> list[Call]:
        return self._on_the_way(LOOP_CALLS) if self.kind == "session" else []

    @cached_property
    def named_ops(self) -> list[Call]:
        """The calls that are asked to name their op `IterationOp`."""
        named = self.program.derive(_named_ops)
        return self.run.inside(named) if self.is_estimator else named

    @cached_property
    def needed(self) -> set[Value]:
        """What a training step depends on."""
        if self.kind == "session":
            return set(ancestors([fetches(self.call) or self.call]))
        return set(ancestors(filter(None, map(train_op, self.run.specs))))

    @cached_property
    def sizes(self) -> list[OptionValue]:
        """Each statement of N, the number of steps that the NPU runs for each call."""
        options = (o for o in self.options + self.stray_options if o.key == LOOP_SIZE)
        found = [OptionValue.of_store(o.store, LOOP_SIZE) for o in options if o.field == "i"]
        arguments = [(config, 0) for config in self.npu_configs if self.kind == "npu-estimator"]
        arguments += [(hook, 0) for hook in self.hooks or self.all_hooks]
        arguments += [(call, 1 if call.receiver else 2) for call in self.loop_calls]
        given = (OptionValue.of_argument(call, LOOP_SIZE, position) for call, position in arguments)
        return found + [size for size in given if size and size.value.default is not None]

    @property
    def is_session_known(self) -> bool:
        return self._settings is not None

    @property
    def is_begun(self) -> bool:
        has_part = self.kind == "estimator" and (self.all_hooks or self.named_ops)
        return bool(self.sizes or has_part)

    @property
    def is_misplaced(self) -> bool:
        """Whether a plain Estimator is given an `NPURunConfig`, which is NPU006's to report."""
        return self.kind == "estimator" and bool(self.npu_configs)

    @property
    def is_wanted(self) -> bool:
        """Whether offload was begun, and not with the choice of one step for each call."""
        is_declined = self.sizes and all(size.number == 1 for size in self.sizes)
        return self.is_begun and not is_declined and not self.is_misplaced

    @property
    def size(self) -> OptionValue | None:
        """The N that counts: the adapter's own setting, or else the first that is given."""
        own = [size for size in self.sizes if size.site in self.npu_configs]
        return next((size for size in own or self.sizes if size.number != 1), None)

    @cached_property
    def _options(self) -> list[Option]:
        options = self.program.derive(_written_options)
        return [option for option in options if paths.together(option.store, self.call)]

    @cached_property
    def _settings(self) -> set[Value] | None:
        """All that went into this run's session, or None if that is not known."""
        if self.is_estimator:
            configs = [call.argument("config", 2) for call in self.run.constructors]
            configs += [call.kwargs.get("session_config") for call in self.run.configs]
            is_known = self.run.constructors and not any(map(_has_unknown_part, configs))
            return self.run.settings if is_known else None
        if self.kind == "keras":
            setters = self.program.calls("*.set_session *.set_keras_session_npu_config")
            return set(ancestors(setters))
        if self.call.api == "?.run":
            return None
        given = [self.call.receiver] if self.call.receiver else self.call.kwargs.values()
        return set(ancestors(given))

    def _on_the_way(self, apis: str) -> list[Call]:
        return [call for call in self.program.calls(apis) if paths.together(call, self.call)]


def find_recipes(program: Program) -> list[Recipe]:
    styles = ("estimator", "session", "slim", "keras")
    first_visits = {t.call.node: t for t in reversed(program.training) if t.style in styles}
    return [Recipe(program, *training) for training in reversed(first_visits.values())]


def op_name(call: Call) -> str | None:
    names = (option.default for option in call.kwargs.get("name", UNKNOWN).options)
    return next((name for name in names if name in (OP_NAME, f"{OP_NAME}/")), None)


def _written_options(program: Program) -> list[Option]:
    """The options in order. `entry.name = "NpuOptimizer"` counts as one with the key `name`."""
    options = [
        Option(store, store.target.owner, "name", None)
        for store in program.of(Store)
        if store.target.name == "name" and store.value.default == OPTIMIZER
    ]
    options += [option for option in options_of(program) if option.field]
    return sorted(options, key=lambda option: option.store.index)


def _in_use(program: Program) -> set[Value]:
    """What sessions, run configs and training calls are given."""
    users = program.calls("*Session *.managed_session *RunConfig *SessionCreator *.train")
    return set(ancestors(users))


def _named_ops(program: Program) -> list[Call]:
    if not any(OP_NAME in script.text for script in program.scripts):
        return []
    return [call for call in program.of(Call) if op_name(call)]


def _has_unknown_part(value: Value | None) -> bool:
    return value is not None and UNKNOWN in ancestors([value], stop=lambda v: isinstance(v, Call))
