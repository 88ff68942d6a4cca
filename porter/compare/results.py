"""What a comparison returns. Later versions may add fields, so none is positional."""

from dataclasses import dataclass, fields
from typing import Literal

from porter.dumps.history import Overflow
from porter.dumps.model import Direction, Op, RandomOp, Source

Status = Literal["pass", "fail", "negligible", "unpaired"]
Kind = Literal[
    "data_order",
    "initial_weights",
    "dropout_mask",
    "forward",
    "gradient",
    "update",
    "noise",
    "nan",
    "dropout_rate",
    "loss_scale",
    "length",
    "learning_rate",
    "loss_gap",
    "overflow",
    "not_averaged",
    "no_broadcast",
    "replica_drift",
]
REPLICA_KINDS = ("not_averaged", "no_broadcast", "replica_drift")
DRIFTED = "two devices drift apart by this step, so the loss curves judge it"
Run = Literal["reference", "candidate"]
Origin = Literal["added", "inherited"]


@dataclass(frozen=True, kw_only=True)
class TensorFile:
    """One side of a pair. `dtype` and `shape` are None if the file cannot be read."""

    path: str
    dtype: str | None
    shape: tuple[int, ...] | None


@dataclass(frozen=True, kw_only=True)
class Metrics:
    """How far candidate x is from reference y, over the elements that are finite in both.

    An element's relative error is |x-y| / |y|. Where y is 0, it is 0 if x is too, and else 1.
    """

    cosine: float
    """x·y / (‖x‖‖y‖). It is 1 if both sides are all zeros, and 0 if only one is."""
    relative_l2: float
    """‖x-y‖ / ‖y‖. It is infinite if only y is all zeros."""
    rmse: float
    max_abs_error: float
    mean_abs_error: float
    max_relative_error: float
    mean_relative_error: float
    within_0_001: float
    """The share of elements whose relative error is under 0.001."""
    within_0_005: float
    differing: int
    """How many elements are unequal."""
    worst_index: tuple[int, ...] | None
    """Where in the reference's shape |x-y| is largest. None if no element differs."""
    reference_nans: int
    candidate_nans: int
    reference_infs: int
    candidate_infs: int
    kl: float | None = None
    """The Kullback-Leibler divergence of x from y, if it was asked for."""


METRIC_NAMES = tuple(field.name for field in fields(Metrics))


@dataclass(frozen=True, kw_only=True)
class TensorResult:
    """The verdict on one tensor. With neither file, on a fact in which runs or replicas differ."""

    name: str
    output: int
    occurrence: int
    """Counts from 0 among the tensors of one step that share a name and output."""
    direction: Direction = "output"
    """With "input", `output` counts the op's inputs."""
    step: int | None
    rank: int
    role: str | None
    source: Source | None
    status: Status
    reason: str | None
    """Why the status is not "pass", for people to read."""
    kind: Kind | None = None
    """What sort of fault a failure is, if that can be told. The first one's is the cause."""
    origin: Origin | None = None
    """Whether a failure's error arose in this tensor, or came with what it was computed from."""
    tolerance: float | None = None
    """The relative L2 error that this tensor was allowed. None if another rule judged it."""
    note: str | None = None
    """What was overlooked to compare it, such as another name, dtype or axes of size 1."""
    inputs: tuple[str, ...] = ()
    """The names of the nearest dumped tensors that it was computed from, where known."""
    cause: str | None = None
    """What the difference is, where that is plain: a factor, an overflow, an attribute."""
    stack: tuple[Source, ...] = ()
    """The user's lines that led to `source`, innermost first."""
    after: tuple[str, ...] = ()
    """For the first divergence, the last matching tensors, if it may have arisen on the way."""
    between: tuple[Op, ...] = ()
    """The ops on that way, where known. None of their results was compared."""
    update_error: float | None = None
    """For a weight that was judged by its update, the relative L2 error of that update."""
    metrics: Metrics | None
    reference: TensorFile | None
    candidate: TensorFile | None


@dataclass(frozen=True, kw_only=True)
class Extent:
    """How much of the training a comparison covers."""

    steps_compared: int
    steps_run: int
    total_steps: int | None
    """Of the whole training, if it ran to its end or the script has said how long it is."""
    epochs: int | None
    """How many epochs the steps that ran belong to, if the training loop shows that."""
    skipped_steps: tuple[int, ...] = ()
    """The compared steps whose update the loss scalers of both runs skipped."""
    idle_optimizers: tuple[Source | None, ...] = ()
    """Where the optimizers were made that took no step."""


@dataclass(frozen=True, kw_only=True)
class Replicas:
    """Whether some ranks of one run hold the same trained weights after each dumped update."""

    runs: tuple[Run, ...] = ()
    """The runs of which this holds."""
    ranks: tuple[int, ...]
    status: Literal["agree", "disagree", "independent", "unchecked"]
    """Independent ranks, such as folds, are not replicas and may differ."""
    replicated_by: str | None = None
    """The mechanism that a recording names, such as "Horovod"."""
    weights: int = 0
    """How many weights were checked."""
    reason: str | None = None
    """Why the ranks, or some of their weights, were not checked."""
    disagreement: TensorResult | None = None
    """The first weight and rank that disagree. It is also among the comparison's `tensors`."""


@dataclass(frozen=True, kw_only=True)
class Curve:
    """The steps of one optimizer in both runs. In a long run, each value is a mean of several."""

    rank: int
    optimizer: int
    """Counts from 0, in the order of their first steps."""
    judged: bool
    """Whether it has enough steps for the rule."""
    mean_gap: float | None
    """The mean distance of the two losses in a step, as a share of the reference's mean size."""
    mean_signed_gap: float | None
    """The same with its sign, which is positive if the candidate's loss is higher."""
    steps: tuple[float, ...]
    reference_loss: tuple[float, ...]
    candidate_loss: tuple[float, ...]
    reference_gradient_norm: tuple[float, ...]
    candidate_gradient_norm: tuple[float, ...]
    allowed: tuple[tuple[int, float, float], ...]
    """For each window, its last step, and the least and the most mean loss that chance allows."""


@dataclass(frozen=True, kw_only=True)
class HistoryVerdict:
    """What the histories of two recordings show. Where they part is among the `tensors`."""

    steps: int
    """How many steps both runs have."""
    unseen_steps: int
    """How many of those ran out of porter's reach, so that their rows are empty."""
    equal_steps: int
    """How many have checksums that agree, before the first that differs."""
    first_difference: int | None
    """The first step whose checksums differ."""
    rule: str | None
    """How the loss curves were judged, if they were."""
    curves: tuple[Curve, ...]
    """Those of one rank: the first that parts, or else the first of all."""


@dataclass(frozen=True, kw_only=True)
class Comparison:
    """The verdict on two dumps."""

    tensors: tuple[TensorResult, ...]
    """Every tensor of either side, in execution order."""
    tolerance: float
    """The relative tolerance that was asked for, or that of the coarsest type. 0 is exact."""
    coverage: float
    """The share of the expected tensors that were paired."""
    warnings: tuple[str, ...] = ()
    notes: tuple[str, ...] = ()
    """What the recordings say about how they were made."""
    preset: str | None = None
    """The name of the tolerance, if it has one. Under "vendor", `tolerance` is not applied."""
    suggested_tolerance: str | None = None
    """The preset that would pass, if the failure looks like reduced precision."""
    first_nan: TensorResult | None = None
    """The first tensor in execution order that holds a NaN, on either side."""
    first_rounding: TensorResult | None = None
    """The tensor at which a half type began to loosen the tolerance."""
    rounding: str | None = None
    """That half type."""
    extent: Extent | None = None
    """None unless both sides are recordings."""
    portable: bool = False
    """Whether a side was recorded with `--portable`."""
    live_random_ops: tuple[RandomOp, ...] = ()
    """The random ops that stayed in a portable run, and may draw other values elsewhere."""
    replicas: tuple[Replicas, ...] = ()
    """For each group of ranks. Empty if each run has a single rank."""
    replay_command: str | None = None
    """The shell command that tells a fault from rounding, if this comparison cannot."""
    dump_command: str | None = None
    """The one to run before it, if the step that the history names has yet to be dumped."""
    history: HistoryVerdict | None = None
    """None unless both sides are recordings with a history."""
    first_overflow: Overflow | None = None
    """The first overflow or NaN in any step, apart from those that a loss scaler absorbs."""

    RENDERERS = "porter.compare.reports"

    @property
    def first_disagreement(self) -> TensorResult | None:
        """The first weight on which the replicas of a run disagree."""
        return next((tensor for tensor in self.tensors if tensor.kind in REPLICA_KINDS), None)

    @property
    def first_divergence(self) -> TensorResult | None:
        """The first tensor in execution order that fails."""
        return next((tensor for tensor in self.tensors if tensor.status == "fail"), None)

    @property
    def widest_tolerance(self) -> float:
        """The widest tolerance under which a tensor passed."""
        allowed = (it.tolerance or 0.0 for it in self.tensors if it.status == "pass")
        return max(self.tolerance, *allowed, 0.0)

    @property
    def passed(self) -> bool:
        return self.first_divergence is None

    @property
    def verdict(self) -> Literal["pass", "fail"]:
        return "pass" if self.passed else "fail"

    def __bool__(self) -> bool:
        """Lets `assert compare(a, b)` fail when it should."""
        return self.passed
