"""What a replay has to know of TensorFlow's op types."""

from __future__ import annotations

import functools
import re
from typing import Any, Iterable

from .. import internals
from ..graph import ops

_PRODUCTS = re.compile(
    r"(\w*MatMul|Conv\dD|DepthwiseConv2dNative|Einsum|BlockLSTM|(LSTM|GRU)BlockCell|CudnnRNN)\w*"
)
_EXACT = re.compile(
    r"Identity|IdentityN|StopGradient|PreventGradient|Snapshot|Cast|Bitcast|EnsureShape|CheckNumerics"
    r"|Reshape|Squeeze|ExpandDims|Transpose|Concat|Pack|Unpack|Split|SplitV|Tile|BroadcastTo|Fill"
    r"|(Strided)?Slice(Grad)?|(Mirror)?Pad|Reverse(Sequence)?|Roll|(Resource)?Gather(Nd)?|OneHot"
    r"|(Space|Batch|Depth)To\w+|Select|Where|MatrixBandPart|Neg|Abs|Sign|Max|Min|Maximum|Minimum"
    r"|Relu6?(Grad)?|MaxPool(3D)?(Grad)?|(Not)?Equal|(Greater|Less)(Equal)?|Is(Nan|Inf|Finite)"
    r"|ShapeN?|Size|Rank|(Zeros|Ones)Like|VariableShape|(Assign|Read)VariableOp"
    r"|\w*TensorList\w+|Optional\w+"
)
_CONTROL_FLOW = re.compile(r"(Stateless)?(While|If|Case)|(Stateful)?PartitionedCall")
_COLLECTIVES = re.compile(r"(Horovod|Hcom|Nccl|Collective)\w+|All(Reduce|Gather)")
_WRITES = re.compile(r"Assign\w*VariableOp|Resource(Scatter|StridedSlice)\w+")
_APPLIES = re.compile(r"Resource(Sparse)?Apply\w+")
#: Stands for the ops that make a mask inside a function.
MASK = "RandomMask"
_DISTRIBUTIONS = {
    MASK: "mask",
    "DropOutGenMask": "mask",
    "RandomUniform": "uniform",
    "StatelessRandomUniform": "uniform",
    "StatefulUniform": "uniform",
    "RandomStandardNormal": "normal",
    "StatelessRandomNormal": "normal",
    "StatefulStandardNormal": "normal",
}
HANDING_ON = ("Identity", "IdentityN", "StopGradient")
COMPARISONS = ("GreaterEqual", "Greater", "LessEqual", "Less")
#: What uniform random numbers may pass through before they become a mask.
BEFORE_THRESHOLD = ("Mul", "Add", "AddV2", "Sub", "Cast", "Identity")
HOST = ("PyFunc", "PyFuncStateless", "EagerPyFunc")


@functools.lru_cache(maxsize=None)
def plain(kind: str) -> str:
    """Without the version, which differs between releases."""
    return re.sub(r"V\d$", "", kind)


def products(kinds: Iterable[str]) -> frozenset[str]:
    return frozenset(filter(None, map(_product, kinds)))


@functools.lru_cache(maxsize=None)
def _product(kind: str) -> str | None:
    found = _PRODUCTS.fullmatch(kind)
    return found[1] if found else None


@functools.lru_cache(maxsize=None)
def is_exact(kind: str) -> bool:
    return bool(_EXACT.fullmatch(plain(kind)))


@functools.lru_cache(maxsize=None)
def is_random(kind: str) -> bool:
    is_sampler = kind.endswith("CandidateSampler") or plain(kind) in _DISTRIBUTIONS
    return is_sampler or (ops.is_random_type(kind) and "Get" not in kind)


def distribution(kind: str) -> str:
    return _DISTRIBUTIONS.get(plain(kind), plain(kind))


@functools.lru_cache(maxsize=None)
def is_collective(kind: str) -> bool:
    return bool(_COLLECTIVES.fullmatch(kind))


def is_broadcast(kind: str) -> bool:
    return kind in ("HorovodBroadcast", "HcomBroadcast")


@functools.lru_cache(maxsize=None)
def writes(kind: str) -> bool:
    """Whether an op changes the variables whose handles it takes."""
    return bool(_WRITES.fullmatch(kind) or _APPLIES.fullmatch(kind))


def is_drawn(kind: str) -> bool:
    """Whether an op's results cannot be computed from its inputs."""
    return kind in HOST or is_random(kind) or is_collective(kind)


def is_control_flow(kind: str) -> bool:
    return bool(_CONTROL_FLOW.fullmatch(kind))


@functools.lru_cache(maxsize=None)
def takes_function(kind: str) -> bool:
    return any("func" in setting.type for setting in definition_of(kind).attr)


def definition_of(kind: str) -> Any:
    """None for the name of a function."""
    registry = internals.module("framework.op_def_registry")
    return (registry if hasattr(registry, "get") else registry.get_registered_ops()).get(kind)
