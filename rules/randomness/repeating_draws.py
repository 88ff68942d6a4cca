from __future__ import annotations

import ast
from collections.abc import Iterator

from porter.analysis import dump_guard
from porter.analysis.dataflow import ancestors
from porter.analysis.program import Program
from porter.analysis.trace import Call
from porter.analysis.values import NONE
from porter.lint.editing import at, line_of
from porter.lint.rule import Diagnostic, ProgramRule
from porter.rewrite.edits import Code, Edit, Enclose, Fix, Replace
from porter.rules.randomness import _choice, _mindspore
from porter.rules.randomness._agreements import is_paired
from porter.rules.randomness._drawn_seeds import is_in_force
from porter.rules.randomness._hazard import Hazard
from porter.rules.randomness._launches import Launches, unseed
from porter.rules.randomness._ranks import find_ranks, need_equal_weights
from porter.rules.randomness._seeds import Seeding, Seeds, seed_node
from porter.rules.randomness._sources import find_sources
from porter.rules.randomness._tables import parameter
from porter.rules.randomness._variety import Variety

_IN_A_MAP = """
    import tensorflow as tf

    tf.random.set_seed(7)
    data = tf.data.Dataset.from_tensor_slices((images, labels))
    data = data.map(lambda image, label: (tf.image.random_flip_left_right(image), label))
    tf.keras.models.load_model("start.keras").fit(data.batch(32)%s, epochs=10)
    """
_IN_A_LOOP = """
    import mindspore as ms

    ms.set_seed(7)
    data = ms.dataset.NumpySlicesDataset((x, y), ["x", "y"], shuffle=True).batch(32)
    model = ms.Model(net, loss, optimizer)
    %s
    """


class RepeatingDraws(ProgramRule):
    """A seed makes equal what should differ between epochs, calls, ranks, processes or launches.

    A seeded op starts its stream again whenever it is made anew. So a random op in `Dataset.map`
    augments alike in every epoch, a new iterator of TensorFlow 1 or MindSpore repeats the last
    order, and each `train` of an Estimator replays the same batches. Ranks and child processes with
    one seed draw alike, and a folder name that is drawn after a seed is the same for every launch.

    The seed may be the author's, or one that an earlier `porter fix` inserted. An author's seed is
    not reported where the repetition may be meant: for the folds of an experiment, for evaluation
    data, on ranks that share out one shuffled order, or on ranks that get equal weights from it.
    """

    code = "RND027"
    name = "repeating-draws"
    severity = "warning"
    why = "The model sees less variety than its author meant it to, and trains worse on any device."
    source = "Observed on TensorFlow 1.15, 2.6, 2.15 and 2.22, and on MindSpore 2.10."
    fix_safety = (
        "Safe: the draws get a new seed for each epoch, call, rank or process, and runs still "
        "repeat. Where there is no such cure, the seed is made to apply only while porter records. "
        "That is unsafe if the author chose the seed, and so is a cure that may part images from "
        "their masks, or give the ranks different validation data. No fix takes away a seed that "
        "holds a dataset's split, that two ops share, or that an author gave ranks to agree by."
    )
    bad = (
        _IN_A_MAP % "",
        _IN_A_LOOP % "for epoch in range(10):\n        model.train(1, data)",
        """
        import random
        import keras

        random.seed(7)
        folder = "runs/%d" % random.randrange(10**6)
        model = keras.models.load_model("start.keras")
        model.fit(x, y, callbacks=[keras.callbacks.TensorBoard(folder)])
        """,
    )
    good = (_IN_A_MAP % ".repeat(), steps_per_epoch=100", _IN_A_LOOP % "model.train(10, data)")

    def check(self, program: Program) -> Iterator[Diagnostic]:
        variety = program.derive(Variety, self.options)
        reported: set[tuple[ast.AST, object]] = set()
        for hazard in (*variety.hazards, *variety.faulty_seeds):
            source = hazard.source
            reaching = (variety.seeds.reaching(name, source.moment) for name in hazard.generators)
            seedings = [s for each in reaching for s in each if is_in_force(s)]
            seedings = _with_origins(variety.seeds, seedings)
            if source.seed and not dump_guard.holds(source.seed):
                seedings = [Seeding(source.call, source.seed, {})]
            elif not source.draws or source.seed:
                continue
            is_porters = all(self._is_porters(hazard, seeding) for seeding in seedings)
            if not seedings or (hazard.may_be_meant and not is_porters):
                continue
            fix = self._fix(program, hazard, seedings, is_porters)
            if (key := (source.call.node, fix)) not in reported:
                reported.add(key)
                where = line_of(seedings[0].site, source.call)
                message = f"With the seed {where}, {source.call.label} {hazard.effect}"
                yield Diagnostic(at(source.call), message, fix)

    def _node(self, hazard: Hazard, seeding: Seeding) -> ast.expr | None:
        source = hazard.source
        if seeding.site is source.call:
            return source.call.argument_node(*parameter(source.seed_parameter))
        return seed_node(seeding.site)

    def _is_porters(self, hazard: Hazard, seeding: Seeding) -> bool:
        """An earlier `fix` gave a crop the default seed plus the number of its line."""
        node = self._node(hazard, seeding)
        number = node.value if isinstance(node, ast.Constant) and not hazard.source.draws else None
        is_crops = (
            isinstance(number, int)
            and 0 < number - self.options.seed <= hazard.source.call.node.lineno
        )
        return is_crops or _choice.is_porters(seeding.site, node, self.options.seed)

    def _fix(
        self, program: Program, hazard: Hazard, seedings: list[Seeding], is_porters: bool
    ) -> Fix | None:
        can_change = is_porters and not program.derive(need_equal_weights)
        if hazard.cure:
            is_safe = can_change or (hazard.is_safe and not hazard.may_be_meant)
            return Fix("Keep the draws varying", hazard.cure, is_safe)
        is_porters_crop = is_porters and not hazard.source.draws
        if hazard.is_needed or (is_paired(program, hazard.source) and not is_porters_crop):
            return None
        is_for_a_launch = hazard.source.call in program.derive(Launches).draws
        if is_for_a_launch and not is_porters and (edit := unseed(hazard.source)):
            return Fix("Draw anew for each launch", (edit,))
        if not (is_porters or hazard.source.seed) and _ranks_rely_on_a_seed(program):
            return None
        if is_for_a_launch and is_porters:
            calls = program.derive(Variety, self.options).seeds.calls
            every = (Seeding(call, seed, {}) for call, seed in calls)
            seedings = [
                *seedings,
                *(s for s in every if is_in_force(s) and self._is_porters(hazard, s)),
            ]
        edits = [self._only_while_recording(hazard, seeding) for seeding in seedings]
        if not all(edits):
            return None
        return Fix(
            "Seed only while recording", tuple(dict.fromkeys(filter(None, edits))), can_change
        )

    def _only_while_recording(self, hazard: Hazard, seeding: Seeding) -> Edit | None:
        site, node = seeding.site, self._node(hazard, seeding)
        is_own = site is hazard.source.call
        if isinstance(site, Call) and site.is_bare and not is_own:
            return Enclose(at(site, site.statement), _choice.IS_RECORDING, keyword="if")
        nothing = "0" if is_own and not hazard.source.draws else "None"
        recorded = _choice.while_recording(Code("${it}"), nothing)
        return Replace(at(site, node), recorded) if node else None


def _with_origins(seeds: Seeds, seedings: list[Seeding]) -> list[Seeding]:
    """Add the earlier seeds from which these are computed, as in the cure for sharded data."""
    found = list(seedings)
    for seeding in found:
        for read in ancestors([seeding.value or NONE]):
            if isinstance(read, Call) and read.api.endswith("config.get_seed"):
                earlier = seeds.reaching("mindspore.dataset", read)
                found += [s for s in earlier if is_in_force(s) and s not in found]
    return found


def _ranks_rely_on_a_seed(program: Program) -> bool:
    return program.derive(need_equal_weights) or (
        bool(find_ranks(program))
        and _mindspore.ranks_must_agree(program, program.derive(find_sources))
    )
