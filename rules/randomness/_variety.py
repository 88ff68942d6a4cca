"""What varies in a program without seeds, and how to keep it varying with them."""

from __future__ import annotations

from functools import cached_property

from porter.analysis.program import Program
from porter.frameworks.mindspore import MindSpore
from porter.lint.rule import Options
from porter.rewrite.edits import Edit
from porter.rules.randomness import _reseeding, _retraining
from porter.rules.randomness._agreements import Splits
from porter.rules.randomness._hazard import Hazard
from porter.rules.randomness._launches import Launches, drawn_for_a_launch
from porter.rules.randomness._mindspore_restarts import restarted_datasets
from porter.rules.randomness._processes import shared_by_children
from porter.rules.randomness._seeds import Seeds
from porter.rules.randomness._shared_by_ranks import shared_by_ranks
from porter.rules.randomness._tensorflow_restarts import Restarts


class Variety:
    def __init__(self, program: Program, options: Options) -> None:
        self._program = program
        self._default = options.seed
        self._version = program.version(options.framework_version)
        self.seeds = program.derive(Seeds, self._version)
        self.splits = Splits(program, self.seeds)

    @cached_property
    def hazards(self) -> list[Hazard]:
        """Where a seed does harm, or would if there were one."""
        program, seeds, splits = self._program, self.seeds, self.splits
        found = [
            *drawn_for_a_launch(program, seeds),
            *map(splits.spare_all, shared_by_children(program, seeds, self._default)),
        ]
        if isinstance(program.framework, MindSpore):
            return [*found, *map(splits.spare_all, restarted_datasets(program, seeds))]
        retrained = [
            *_retraining.repeated_estimators(program, seeds),
            *_retraining.repeated_sessions(program, seeds),
            *_retraining.shared_masks(program, seeds, self._version),
        ]
        return [
            *found,
            *map(splits.spare, Restarts(program, seeds, self._version).hazards()),
            *map(splits.spare_all, retrained),
            *splits.hazards(),
        ]

    @cached_property
    def faulty_seeds(self) -> list[Hazard]:
        """The harm of seeds that the script has, and that `fix` would not write today."""
        program, seeds, splits = self._program, self.seeds, self.splits
        return [
            *map(splits.spare_all, _reseeding.seeds_in_loops(program, seeds, self._default)),
            *map(splits.spare, _reseeding.seeded_shuffles(program)),
            *map(splits.spare_all, shared_by_ranks(program, seeds)),
        ]

    def must_stay_unseeded(self, generator: str) -> bool:
        """Whether a new seed for `generator` may apply only while recording.

        Launches that draw their own names or values are meant to differ, in their weights too.
        """
        return bool(self._program.derive(Launches).draws) or any(
            not hazard.cure for hazard in self._harmed_by(generator)
        )

    def cures(self, generator: str) -> list[Edit]:
        """The edits that must go with a seed for `generator`."""
        return [edit for each in self._harmed_by(generator) for edit in each.cure or each.fallback]

    def _harmed_by(self, generator: str) -> list[Hazard]:
        """`mindspore.set_seed` seeds every generator that a MindSpore program has."""
        is_all = generator.startswith("mindspore")
        return [
            hazard
            for hazard in self.hazards
            if not hazard.source.seed and hazard.source.draws
            if is_all or generator in hazard.generators
        ]
