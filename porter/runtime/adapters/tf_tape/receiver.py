"""Gathers events on the host, and makes a step of them at each update.

Tape loops have seven more kinds of event. A `stand_in` for the batch, the `applied` gradients and
the `initial` weights serve in case no better are found. A `loop` reports to the host by itself.
A `write` is a part of an update by hand, which lasts until the next forward pass. Its owner is the
list of the writes, and its tensors are the weights around them. `differentiated` stands for a
`backward` whose tensors are not needed, or cannot leave a loop or branch. The owner of a `trace`
makes the next step's trace of its tensors.
"""

from __future__ import annotations

import functools
import threading
from collections import defaultdict
from dataclasses import dataclass, field
from typing import Any, Hashable, Iterator, Sequence

from ... import recording
from ...history.summary import Summary
from ...labels import Op, Weight
from ...lazy_modules import tf
from ...step import Step
from ..keras import assembly, models, scaling
from ..keras.events import Event, Parts, on_host, value_of
from ..keras.history import EventHistory
from ..tensorflow import strategies, tfdbg
from ..tensorflow.history import eager
from .following import Follower
from .passes import Passes, copied, held, without_doubles
from .roster import Roster
from .variables import Write
from .weights import LoopInitialValues, LoopWeights

# A program that has no optimizer, and runs this many tapes with no gradient for a weight, does not
# train. It may be computing saliency maps.
MAX_IDLE_PASSES = 16


@dataclass
class Ending:
    """A step that some replicas have ended."""

    keys: list[Hashable]
    initial: list[tuple[Weight, list[Any]]]
    is_skipped: bool
    steps: dict[int, Step | None] = field(default_factory=dict)
    summaries: dict[int, Summary] = field(default_factory=dict)


class Receiver:
    """That of one recording."""

    def __init__(self) -> None:
        self.recording = recording.current()
        self.roster = Roster()
        self.weights = LoopWeights()
        self.initial = LoopInitialValues(self.roster.idle)
        self.follower = Follower()
        self._strategy: Any = None
        self._lock = threading.RLock()
        self._unused: dict[int, Any] = {}
        """The variables, by id, that have got a gradient since their last update."""
        self.written: dict[int, Write] = {}
        """The update by hand that is under way: the first write to each of its variables."""
        self._written_values: dict[int, dict[Hashable, Parts]] = defaultdict(dict)
        self._passes: dict[int, Passes] = defaultdict(Passes)
        self._endings: list[Ending] = []
        self._idle_passes = 0
        self._has_dumped_batch = False
        self._has_undone_factor = False
        self._history = EventHistory()
        self._trained: dict[Hashable, Weight] = {}
        self._updates: dict[Hashable, Op | None] = {}

    @property
    def replicas(self) -> int:
        return strategies.local_count(self._strategy) if self._strategy else 1

    @property
    def may_train(self) -> bool:
        return self._idle_passes <= MAX_IDLE_PASSES or bool(self.roster.count)

    def next_step(self, replica: int) -> int:
        """One replica may end a step before another begins it."""
        return self.recording.next_step + sum(replica in item.steps for item in self._endings)

    def wants(self, steps: int = 1, replica: int = 0, keys: list[Hashable] | None = None) -> bool:
        """Whether one of a replica's next steps may be dumped."""
        ahead = self.next_step(replica) - self.recording.next_step
        wanted = (self.recording.wants_step(ahead + step, keys) for step in range(steps))
        return any(wanted) and self.may_train

    def hears(self, replica: int) -> bool:
        """Whether the tensors of a replica's next step are needed, for a dump or the history."""
        return self.keeps_history or self.wants(1, replica)

    @property
    def keeps_history(self) -> bool:
        return self.recording.settings.history and self.may_train

    @property
    def may_scale_by_hand(self) -> bool:
        """Only the eager ops around a gradient show such a scale, and they are slow to hear."""
        is_unknown = self.recording.next_step < max(1, self.roster.count)
        return self.keeps_history and (self._has_undone_factor or is_unknown)

    def begin_training(self) -> None:
        """A gradient for a weight is being computed or applied, perhaps under a strategy."""
        self.roster.begin_waiting()
        strategy = tf.distribute.get_strategy()
        if strategy is not self._strategy and strategy.num_replicas_in_sync > 1:
            strategies.announce(strategy)
            self._strategy = strategy

    def begin_pass(self) -> None:
        self.roster.add_made()
        self._idle_passes += 1
        if not self.may_train:
            self._passes.clear()

    def receive(self, event: Event, tensors: list[Parts]) -> None:
        with self._lock:
            self._receive(event, tensors)

    def _receive(self, event: Event, tensors: list[Parts]) -> None:
        if event.kind == "write":
            self._add_writes(event, tensors)
        elif event.kind == "update":
            self._end_optimizer_step(event, tensors)
        elif event.kind == "trace":
            if self.wants():
                self.follower.offer(event.owner(tensors))
        elif event.kind == "initial":
            for variable, parts in zip(event.variables, tensors):
                if event.owner in self.roster.idle:
                    self.initial.keep_copy(variable, event.replica, copied(parts)["values"])
        elif event.taped and event.kind != "loop":
            if event.kind not in ("applied", "undoing"):
                self.end_writes()
            if event.kind in ("backward", "differentiated"):
                self._unused.update((id(variable), variable) for variable in event.variables)
                self._idle_passes = 0
            self._has_undone_factor |= event.kind == "undoing"
            if tensors:
                is_wanted = self.wants(replica=event.replica)
                self._passes[event.replica].add(
                    event, tensors, is_wanted, self.hears(event.replica)
                )

    def is_update(self, variable: Any) -> bool:
        """Whether a write to this variable is a part of a step."""
        return id(variable) in self._unused or id(variable) in self.written

    def last_update(self, variable: Any) -> Op | None:
        return self._updates.get(id(variable))

    def end_writes(self) -> None:
        """End the step of an update by hand, if one is under way."""
        with self._lock:
            if self.written:
                with tf.init_scope():  # The next step's function may be in the middle of its trace.
                    self._end_writes()

    def _end_writes(self) -> None:
        writes, self.written = self.written, {}
        found, self._written_values = self._written_values, defaultdict(dict)
        variables = [write.variable for write in writes.values()]
        self._updates.update((key, write.op) for key, write in writes.items())
        for replica in range(self.replicas):
            update = Event("write", variables=tuple(variables), replica=replica)
            self._end_step(update, [], found[replica])

    def _add_writes(self, event: Event, tensors: list[Parts]) -> None:
        writes = [write for write in event.owner if self.is_update(write.variable)]
        if writes and not self.written:
            self.recording.before_closing(self.end_writes)
            self.follower.feeder.note_update()
        for write in writes:
            self.written.setdefault(id(write.variable), write)
        if writes:
            self._written_values[event.replica].update(zip(map(id, event.variables), tensors))

    def _end_optimizer_step(self, update: Event, tensors: list[Parts]) -> None:
        """The tensors are the settings, the loss scale before and after, and then the weights."""
        if self.written.keys().isdisjoint(map(id, update.variables)):
            self.end_writes()
        else:  # The script has begun this update itself, as with weight decay.
            self.written.clear()
            self._written_values.clear()
        self.follower.feeder.note_update()
        self._updates.update(dict.fromkeys(map(id, update.variables), update.update))
        keys = (weight.key for weight in self.weights.around(update.variables))
        self._end_step(update, tensors[:3], dict(zip(keys, tensors[3:])))

    def _end_step(
        self, update: Event, settings: list[Parts], values: dict[Hashable, Parts]
    ) -> None:
        replica, weights = update.replica, self.weights.around(update.variables)
        ending = next((item for item in self._endings if replica not in item.steps), None)
        ending = ending or self._begin_ending(update, settings, weights)
        events, step = self._passes[replica].take({weight.key for weight in weights}), None
        initial = [(weight, (copies[replica:] or copies)[0]) for weight, copies in ending.initial]
        if self.recording.settings.history:
            with self.recording.summarizing():
                by_hand = next(map(self.last_update, update.variables), None)
                last = update._replace(update=update.update or by_hand)
                updated = [(weight, _tensor(weight, replica, values)) for weight in weights]
                heard = [*without_doubles(events), (last, settings or [{}])]
                ending.summaries[replica] = self._history.summarize(
                    replica, heard, initial, updated
                )
        if self.wants(replica=replica, keys=ending.keys):
            self._note_gaps({event.kind for event, _ in events}, update.kind == "write")
            kept = list(self.weights.listed_in(list(without_doubles(events))))
            updated = [(weight, _value(weight, replica, values)) for weight in weights]
            if update.update:
                step = assembly.assemble([*kept, (update, settings)], initial, updated)
            else:
                step = assembly.assemble(kept, initial, [])
                own = {id(variable): self.last_update(variable) for variable in update.variables}
                for weight, value in updated:
                    step.tap_weight("weight", weight, value, own.get(id(weight.variable)))
            if not replica:
                step.trace = self.follower.trace_of(update.variables)
        ending.steps[replica] = step
        if not replica:
            self.follower.end_step(self.roster.count > 1 and self.wants(self.roster.count - 1))
        if len(ending.steps) >= self.replicas:
            self._finish(self._endings.pop(0))

    def _begin_ending(self, update: Event, settings: list[Parts], weights: list[Weight]) -> Ending:
        is_skipped = bool(settings) and scaling.was_skipped(*map(on_host, settings[1:]))
        updated: set[Hashable] = set(map(id, update.variables))
        self._unused = {key: item for key, item in self._unused.items() if key not in updated}
        self._keep_for_finish(weights)
        keys: list[Hashable] = []
        if update.owner is not None:
            keys.append(models.key_of(update.owner))
            self.roster.idle.discard(update.owner)
        if self.roster.idle:
            self.roster.dismiss_unused(self.weights.models.values(), updated)
        initial = self.initial.end_step(weights, list(self.weights.known.values()))
        self._endings.append(Ending(keys, initial, is_skipped))
        return self._endings[-1]

    def _finish(self, ending: Ending) -> None:
        tfdbg.switch_off()
        self.roster.add_made()
        if ending.is_skipped:
            self.recording.course.skip_update()
        steps = [step for _, step in sorted(ending.steps.items()) if step]
        summaries = [summary for _, summary in sorted(ending.summaries.items())]
        self.recording.end_step(steps or None, ending.keys, lambda: summaries)

    def _keep_for_finish(self, weights: Sequence[Weight]) -> None:
        if not self._trained:
            for replica in range(self.replicas):
                last_weights = functools.partial(self._last_weights, replica)
                self.recording.on_finish(last_weights, replica=replica)
        self._trained.update((weight.key, weight) for weight in weights)

    def _last_weights(self, replica: int) -> Iterator[tuple[Weight, Any, Op | None]]:
        for key, weight in self._trained.items():
            yield weight, strategies.copy_of(weight.variable, replica).numpy, self._updates.get(key)

    def _note_gaps(self, kinds: set[str], is_by_hand: bool) -> None:
        # Of the optimizers that share a forward pass, only the first has its batch.
        self._has_dumped_batch |= bool(kinds & {"batch", "stand_in"})
        if not self._has_dumped_batch:
            self.recording.note(
                "No batch was dumped: it is sought in the arguments or loop variables of the code "
                "that opens the tape, and in the inputs of Keras layers. If optimizers share a "
                "forward pass, it goes with the step of the first."
            )
        if "backward" not in kinds and is_by_hand:
            self.recording.note(
                "No GradientTape was in reach, as when it runs in a loop of a tf.function, so an "
                "update by hand was dumped without its loss and gradients."
            )
        elif "backward" not in kinds:
            self.recording.note(
                "No GradientTape was in reach, so no loss was dumped, and the gradients are those "
                "that the optimizer was given."
            )


def _tensor(weight: Weight, replica: int, read: dict[Hashable, Parts]) -> Any:
    """What an update has left in a weight, as a value that nothing changes."""
    if weight.key in read:
        return held(read[weight.key])["values"]
    return eager.read(weight.variable, replica)


def _value(weight: Weight, replica: int, read: dict[Hashable, Parts]) -> Any:
    """What an update has left in a weight. It is read now if the update did not read it."""
    own = {"values": strategies.copy_of(weight.variable, replica)}
    return functools.partial(value_of, read.get(weight.key, own)["values"])
