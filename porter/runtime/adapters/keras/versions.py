"""All that differs between the versions of Keras."""

from __future__ import annotations

import importlib
import inspect
import re
import sys
from contextlib import contextmanager, nullcontext
from typing import Any, Callable, ContextManager, Iterator

from ... import recording
from ...patching import replaced

PACKAGES = ("tf_keras", "keras", "tensorflow.python.keras")
_PREFIXES = tuple(f"{package}." for package in PACKAGES)
# Standalone Keras 2.3 does not track what its wrappers and recurrent layers hold.
_WRAPPED = ("forward_layer", "backward_layer", "layer", "cell")


def modules(*names: str) -> list[str]:
    """The full names that these modules have in one Keras or another."""
    return [f"{root}.{name}" for root in (*PACKAGES, "keras.src", "tf_keras.src") for name in names]


LAYER_MODULES = [*modules("engine.base_layer", "engine.base_layer_v1"), "keras.src.layers.layer"]
MODEL_MODULES = modules("engine.training", "engine.training_v1")


def is_keras(definition: object) -> bool:
    """Whether a class or a function is Keras's own."""
    return str(getattr(definition, "__module__", None)).startswith(_PREFIXES)


def ops() -> Any:
    """The home of what TensorFlow's versions export under different names, or not at all."""
    return importlib.import_module("tensorflow.python.framework.ops")


def model_base(model: object, name: str) -> Any:
    """Keras's own class of this name among an object's bases, or None."""
    bases = (kind for kind in reversed(type(model).__mro__) if kind.__name__ == name)
    return next((kind for kind in bases if kind.__module__.startswith(_PREFIXES)), None)


class Keras:
    """The Keras that a model belongs to, and the TensorFlow under it."""

    #: What ends a multi-step call early without being an error.
    end_of_data: tuple[type[BaseException], ...] = ()

    def __init__(self, model: Any) -> None:
        self.model_class = model_base(model, "Model")
        self.layer_class = model_base(model, "Layer")
        self.tf: Any = importlib.import_module("tensorflow")

    def steps_per_call(self, model: Any, iterator: Any) -> int:
        raise NotImplementedError

    def single_steps(self, model: Any) -> ContextManager[None]:
        """Make the train function run one step per call."""
        raise NotImplementedError

    def making_train_function(self, model: Any) -> ContextManager[None]:
        return nullcontext()

    def loss_scalers(self) -> list[tuple[type, str]]:
        """The methods that multiply a loss by the loss scale."""
        raise NotImplementedError

    def storage(self, weight: Any) -> Any:
        """The tf.Variable behind a weight; anything else is given back."""
        return weight._variable if hasattr(type(weight), "_should_cast") else weight

    def converts_train_step(self, model: Any) -> bool:
        """Whether AutoGraph would convert the model's `train_step`."""
        return False

    def autograph(self, function: Callable[..., Any]) -> Any:
        api = importlib.import_module("tensorflow.python.autograph.impl.api")
        return api.tf_convert(function, api.ag_ctx.control_status_ctx())

    def sublayers(self, layer: Any) -> list[Any]:
        return list(layer._flatten_layers(include_self=False, recursive=False))

    def is_building_block(self, layer: Any) -> bool:
        """Whether a layer is one of Keras's own, whose insides loop and vary with the version."""
        return is_keras(type(layer).call) and not isinstance(layer, self.model_class)


class SessionKeras(Keras):
    """A Keras that builds one graph and runs it in a session, whatever its version."""

    def sublayers(self, layer: Any) -> list[Any]:
        found = []
        for item in getattr(layer, "_self_tracked_trackables", getattr(layer, "_layers", ())):
            # Lists and dicts of layers are tracked in wrappers.
            found += [item] if hasattr(item, "call") else self.sublayers(item)
        held = [getattr(layer, name, None) for name in _WRAPPED]
        if model_base(layer, "StackedRNNCells"):
            held += layer.cells
        return found + [item for item in held if isinstance(item, self.layer_class)]


class Keras2(Keras):
    def steps_per_call(self, model: Any, iterator: Any) -> int:
        return 1 if model._steps_per_execution is None else int(model._steps_per_execution.numpy())

    @contextmanager
    def single_steps(self, model: Any) -> Iterator[None]:
        # The compiled loop is kept, and with it the state of its random ops.
        steps = model._steps_per_execution.numpy()
        model._steps_per_execution.assign(1)
        try:
            yield
        finally:
            model._steps_per_execution.assign(steps)

    def making_train_function(self, model: Any) -> ContextManager[None]:
        # An older AutoGraph cannot bring a tensor of unknown batch size out of that loop.
        loops = importlib.import_module("tensorflow.python.autograph.operators.control_flow")
        capable = "shape_invariant" in inspect.signature(loops._placeholder_value).parameters
        if capable or self.steps_per_call(model, None) == 1:
            return nullcontext()
        return self.single_steps(model)

    def loss_scalers(self) -> list[tuple[type, str]]:
        root = self.model_class.__module__.partition(".engine.")[0]
        module = importlib.import_module(f"{root}.mixed_precision.loss_scale_optimizer")
        kinds = {kind for kind in vars(module).values() if isinstance(kind, type)}
        return [(kind, "get_scaled_loss") for kind in kinds if "get_scaled_loss" in vars(kind)]

    def converts_train_step(self, model: Any) -> bool:
        return bool(getattr(model, "_jit_compile", False))


class Keras3(Keras):
    end_of_data = (StopIteration,)

    def steps_per_call(self, model: Any, iterator: Any) -> int:
        iterators = (self.tf.data.Iterator, self.tf.distribute.DistributedIterator)
        return int(model.steps_per_execution) if isinstance(iterator, iterators) else 1

    def single_steps(self, model: Any) -> ContextManager[None]:
        return replaced(model, "steps_per_execution", 1)

    def making_train_function(self, model: Any) -> ContextManager[None]:
        return self.single_steps(model)

    def loss_scalers(self) -> list[tuple[type, str]]:
        optimizers = sys.modules["keras"].optimizers
        return [(optimizers.Optimizer, "scale_loss"), (optimizers.LossScaleOptimizer, "scale_loss")]

    def storage(self, weight: Any) -> Any:
        return weight._value if isinstance(weight, sys.modules["keras"].Variable) else weight


def keras_of(model: Any) -> Keras:
    """The Keras of a model that can be dumped. Any other model stops the run."""
    record = recording.current()
    package = model_base(model, "Model").__module__.partition(".")[0]
    version = record.frameworks[package] = version_of(package)
    if package != "tensorflow":
        require_tensorflow(sys.modules[package].backend.backend())
    found = f"the Keras in TensorFlow {version}" if package == "tensorflow" else f"Keras {version}"
    keras = _kind(model, version, found)(model)
    record.frameworks["tensorflow"] = keras.tf.__version__
    _check_strategy(keras, model)
    return keras


def _kind(model: Any, version: str, found: str) -> type[Keras]:
    fail = recording.current().fail
    release = tuple(int(part) for part in re.findall(r"\d+", version)[:2])
    if not ops().executing_eagerly_outside_functions():
        if hasattr(model, "_make_train_function"):
            return SessionKeras
        fail(f"cannot dump this model of {found} in a v1 graph: it was made for eager execution")
    if not (2, 4) <= release < (4, 0):
        fail(
            f"cannot dump a model of {found} with eager execution on: that takes Keras 2.4 to 3.x. "
            "Older versions can be dumped with eager execution off"
        )
    if hasattr(model, "_make_train_function"):
        fail("cannot dump a model that was made in a v1 graph from outside that graph")
    return Keras2 if release[0] == 2 else Keras3


def _check_strategy(keras: Keras, model: Any) -> None:
    if isinstance(keras, SessionKeras):
        strategy = getattr(model, "_distribution_strategy", None)
        spread = strategy is not None  # it trains copies of the model, even on one device
    else:
        strategy = model.distribute_strategy
        remote = getattr(strategy, "_should_use_with_coordinator", False)
        spread = remote or strategy.num_replicas_in_sync > 1
    if spread:
        recording.current().fail(
            f"cannot dump a model that {type(strategy).__name__} spreads over several devices: "
            "record on one device without it, or with one process for each"
        )


def require_tensorflow(backend: str) -> None:
    if backend != "tensorflow":
        recording.current().fail(
            f"cannot dump Keras on its {backend} back end: set KERAS_BACKEND=tensorflow"
        )


def version_of(package: str) -> str:
    """Some releases of Keras 2 leave `__version__` out of their public module."""
    found = (getattr(sys.modules.get(package + tail), "__version__", "") for tail in ("", ".src"))
    return str(next(filter(None, found), "of unknown version"))
