"""Compiles a graph with reports, and a quiet twin of it for the steps that are not dumped.

Handing a tensor to the host costs time and keeps its op from being fused. For a history, the twin
sends no trace, and reduces its tensors on an accelerator. Without one, the twin is the script's
own graph, and the signals that divide the steps are repeated from the first graph's run. Where a
branch can change those signals, the twin sends them, and nothing else.

A graph has no twin if two of them could train differently from one.
"""

from __future__ import annotations

import re
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass
from functools import partial
from typing import Any, Callable, ContextManager, Iterator

import mindspore as ms
from mindspore.common.seed import _KERNEL_SEED

from ... import recording, sources, targets
from ...patching import replaced
from . import cells, code_names, differentiated, kinds, random_ops
from .channel import Detail, Graphs
from .manual_updates import manual_updates
from .replay.tracing import tracing
from .stream import stream
from .trainers import trainers

# These are added to the phase under which MindSpore keeps a graph.
_QUIET, _INTERPRETED = ".quiet", ".interpreted"
_OP = re.compile(rb"REF::(\w+):")
_PYTHON_OP = b"PyExecute"
_MAX_PROTO_BYTES = 1 << 30
_HOLDS_STATE = re.compile(r"GetNext|Queue|TensorArray|Buffer")


@dataclass
class Graph:
    storage: Callable[[], list[int]]
    """Gives the addresses of its parameters' values."""
    optimizers: list[int]
    """The numbers of those that it may run."""
    manual: list[differentiated.Differentiated]
    """Its gradients that no optimizer will get."""
    suffix: str = ""
    """That of the phase of the graph that reports."""
    twin: Detail | None = None
    signals: list[tuple[str, int]] | None = None
    """Those of its last run."""
    hides_gradients: bool = False
    """Whether it takes gradients in a way that cannot report, and has no optimizer."""
    most_steps: int = 1
    first_storage: list[int] | None = None

    def is_needed(self) -> bool:
        """Whether the next run has to report, or may be left to the twin."""
        if self.twin is None or self.signals is None:
            return True
        first, record = len(stream.ended), recording.current()
        steps = range(first, first + max(self.most_steps, len(self.optimizers)))
        if any(record.wants_step(ahead, self.optimizers or None) for ahead in steps):
            return True
        if self.storage() != self.first_storage:
            # After `set_data`, a graph may go on with the storage that it had in its first run.
            self.twin = None
        return self.twin is None

    @contextmanager
    def running(self, is_quiet: bool) -> Iterator[None]:
        """Around a run of the graph or its twin, in a call that is followed."""
        for gradients in self.manual:
            manual_updates.expect(gradients.parameters)
        if self.hides_gradients:
            manual_updates.expect(cells.trainable_weights())
        stream.may_update |= bool(self.optimizers)
        start, ended = len(stream.signals), len(stream.ended)
        yield
        if is_quiet and self.twin is Detail.NOTHING:
            for kind, number in self.signals or ():
                stream.put(kind, number, {})
        if self.signals is None and self.twin is not None:
            self.first_storage = self.storage()
        self.signals = stream.signals[start:]
        self.most_steps = max(self.most_steps, len(stream.ended) - ended)


class Compiler:
    def __init__(self) -> None:
        self._graphs: dict[str, Graph] = {}
        """Those that report, by their phases."""
        self._untraced: dict[str, str] = {}
        """Why the graph of a phase reports no trace."""
        self._draws_on_host = False

    def compile(self, executor: Any, compile_as: Callable[[str], str]) -> str:
        """Give the phase of a graph. `compile_as` takes a suffix, and reuses what it has made."""
        start, seeds = len(Graphs.sent), dict(_KERNEL_SEED)
        phase = self._compile_first(compile_as, seeds)
        sent = [report for report in Graphs.sent[start:] if report[0] != kinds.PROBE]
        if sent:
            graph = self._graphs[phase] = self._describe(sent, executor, phase)
            if graph.suffix:
                _KERNEL_SEED.clear()  # Its random ops get the seeds that the first's have.
                _KERNEL_SEED.update(seeds)
                detail = replaced(Graphs, "detail", Detail.INTERPRETED)
                with detail, manual_updates.reporting_gradient_ops():
                    compile_as(graph.suffix)
            elif graph.twin is not None:
                is_quiet = graph.twin is not Detail.HISTORY
                reporting: Any = (
                    nullcontext() if is_quiet else manual_updates.reporting_gradient_ops()
                )
                with replaced(Graphs, "detail", graph.twin), reporting:
                    compile_as(_QUIET)
        del Graphs.sent[start:]
        return phase

    def _compile_first(self, compile_as: Callable[[str], str], seeds: dict[Any, Any]) -> str:
        """A graph that the probes of a trace break is compiled without them."""
        start = len(Graphs.sent)
        try:
            with manual_updates.reporting_gradient_ops():
                return compile_as("")
        except Exception as error:  # The script's own error is raised again by the second try.
            if Graphs.detail is not Detail.TRACE or len(Graphs.sent) == start:
                raise
            cause = next(iter(str(error).strip().splitlines()), type(error).__name__)
        del Graphs.sent[start:]
        _KERNEL_SEED.clear()
        _KERNEL_SEED.update(seeds)
        with replaced(Graphs, "detail", Detail.EVERYTHING), manual_updates.reporting_gradient_ops():
            phase = compile_as("")
        self._untraced[phase] = (
            f"MindSpore could not compile its graph with porter's probes: {cause}"
        )
        return phase

    def choose(self, phase: str) -> tuple[str, ContextManager[None]]:
        """The suffix of the graph to run for a phase, and a context in which to run it."""
        graph = self._graphs.get(phase)
        if graph is None:
            return "", nullcontext()
        if graph.suffix or phase in self._untraced:
            tracing.give_up(
                self._untraced.get(phase, "its graph has Python run a part of its code")
            )
        is_quiet = not graph.is_needed()
        running = graph.running(is_quiet) if stream.is_open_here() else nullcontext()
        return _QUIET if is_quiet else graph.suffix, running

    def note_parsed(self, function: Any) -> None:
        """The compiler calls NumPy's generators once, and keeps the numbers as constants."""
        if not sources.is_library(getattr(function, "__module__", None)):
            names = code_names.of_function(function)
            self._draws_on_host |= any(map(code_names.draws_on_host, names))

    def _describe(self, sent: list[tuple[str, int]], executor: Any, phase: str) -> Graph:
        def senders(kind: str) -> list[int]:
            return sorted({number for it, number in sent if it == kind})

        manual = [differentiated.by_number[it] for it in senders(kinds.MANUAL_GRADIENT)]
        proto, storage = _serialized(executor, phase), partial(_storage, executor, phase)
        graph = Graph(storage, senders(kinds.UPDATE), manual)
        if proto == _PYTHON_OP:  # What follows it is compiled again, which a `Custom` op fails.
            graph.suffix = _INTERPRETED
        else:
            graph.twin = self._twin_of({op.decode() for op in _OP.findall(proto)})
        is_unexplained = not (manual or trainers.optimizers) and targets.all_training()
        graph.hides_gradients = is_unexplained and b"Gradients/" in proto
        return graph

    def _twin_of(self, ops: set[str]) -> Detail | None:
        is_whole = ms.get_auto_parallel_context("parallel_mode") in ("stand_alone", "data_parallel")
        is_known = ops and hasattr(ms.Tensor, "data_ptr")  # The first releases lack it.
        if self._draws_on_host or not (is_whole and is_known):
            return None
        if any(_HOLDS_STATE.search(op) or random_ops.has_generator(op) for op in ops):
            return None
        if recording.current().settings.history:
            return Detail.HISTORY
        return Detail.SIGNALS if ops & {"Switch", "SwitchLayer"} else Detail.NOTHING


def _storage(executor: Any, phase: str) -> list[int]:
    return [weight.data_ptr() for weight in executor.get_params(phase).values()]


def _serialized(executor: Any, phase: str) -> bytes:
    """A graph as MindIR, which holds the weights too, and has a limit on its size.

    MindIR has no op that runs Python. Of a graph with one, this gives only that op's name.
    """
    try:
        is_small = sum(it.nbytes for it in executor.get_params(phase).values()) < _MAX_PROTO_BYTES
        return bytes(executor.get_func_graph_proto(phase, "mind_ir", False)) if is_small else b""
    except (RuntimeError, TypeError, ValueError) as error:
        return _PYTHON_OP if _PYTHON_OP.decode() in str(error) else b""


compiler = Compiler()
