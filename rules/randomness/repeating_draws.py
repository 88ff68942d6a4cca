import ast
from collections.abc import Iterator

from porter.analysis import syntax
from porter.analysis.api_tables import labels
from porter.analysis.dataflow import ancestors
from porter.analysis.program import Program
from porter.analysis.randomness.launches import Launches
from porter.analysis.randomness.ranks import Ranks
from porter.analysis.randomness.seeds import Seeding, Seeds
from porter.analysis.randomness.sources import RandomSource
from porter.analysis.trace import Call
from porter.analysis.values import NONE
from porter.lint.editing import at, line_of
from porter.lint.rule import Diagnostic, ProgramRule
from porter.rewrite.edits import Code, Edit, Enclose, Fix, Replace
from porter.seeding.constant_seeds import every_hazard
from porter.seeding.expressions import IS_RECORDING, replace_seed, while_recording
from porter.seeding.hazards import Hazard, has_own_seed
from porter.seeding.variety import Variety

_UNSEEDED = {"random": "${random.Random}()", "numpy.random": "${numpy.random.RandomState}()"}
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
        for hazard in every_hazard(variety):
            source = hazard.source
            in_force = [seeding for seeding in variety.seedings(hazard) if seeding.is_in_force]
            seedings = _with_origins(variety.seeds, in_force)
            if has_own_seed(source):
                seedings = [Seeding(source.call, source.seed, source.seed_node, {})]
            elif not source.draws or source.seed:
                continue
            is_porters = all(_is_porters(variety, hazard, seeding) for seeding in seedings)
            if not seedings or (hazard.may_be_meant and not is_porters):
                continue
            fix = _fix(variety, hazard, seedings, is_porters)
            if (key := (source.call.node, fix)) not in reported:
                reported.add(key)
                where = line_of(seedings[0].site, source.call)
                message = f"With the seed {where}, {source.call.label} {hazard.effect}"
                yield Diagnostic(at(source.call), message, fix)


def _is_porters(variety: Variety, hazard: Hazard, seeding: Seeding) -> bool:
    """An earlier `fix` gave a crop the default seed plus the number of its line."""
    number = seeding.node.value if isinstance(seeding.node, ast.Constant) else None
    offset = number - variety.default_seed if isinstance(number, int) else 0
    is_crops = not hazard.source.draws and 0 < offset <= hazard.source.call.node.lineno
    return is_crops or variety.is_porters(seeding)


def _fix(variety: Variety, hazard: Hazard, seedings: list[Seeding], is_porters: bool) -> Fix | None:
    source, ranks = hazard.source, variety.program.derive(Ranks)
    can_change = is_porters and not ranks.need_equal_weights
    if hazard.cure:
        is_safe = can_change or (hazard.is_safe and not hazard.may_be_meant)
        return Fix("Keep the draws varying", hazard.cure, is_safe)
    is_porters_crop = is_porters and not source.draws
    if hazard.is_needed or (variety.is_paired(source) and not is_porters_crop):
        return None
    is_for_a_launch = source.call in variety.program.derive(Launches).draws
    if is_for_a_launch and not is_porters and (edit := _unseed(source)):
        return Fix("Draw anew for each launch", (edit,))
    if not (is_porters or source.seed) and (ranks.need_equal_weights or ranks.must_all_agree):
        return None
    if is_for_a_launch and is_porters:
        others = (s for s in variety.seeds.calls if s.is_in_force)
        seedings = [*seedings, *(s for s in others if _is_porters(variety, hazard, s))]
    edits = [_only_while_recording(source, seeding) for seeding in seedings]
    if not all(edits):
        return None
    return Fix("Seed only while recording", tuple(dict.fromkeys(filter(None, edits))), can_change)


def _only_while_recording(source: RandomSource, seeding: Seeding) -> Edit | None:
    site = seeding.site
    is_own = site is source.call
    if isinstance(site, Call) and site.is_bare and not is_own:
        return Enclose(at(site, site.statement), IS_RECORDING, keyword="if")
    nothing = "0" if is_own and not source.draws else "None"
    return replace_seed(seeding, while_recording(Code("${it}"), nothing))


def _unseed(source: RandomSource) -> Edit | None:
    """Have one draw take from a generator with no seed, except in a recorded run."""
    func = source.call.callee_node
    module, _, function = source.call.api.rpartition(".")
    if not func or module not in _UNSEEDED or not syntax.is_named(func, function):
        return None
    chosen = while_recording(Code(f"${{{module}}}"), _UNSEEDED[module])
    return Replace(at(source.call, func), Code(f"({chosen.template}).{function}"))


def _with_origins(seeds: Seeds, seedings: list[Seeding]) -> list[Seeding]:
    """Add the earlier seeds from which these are computed, as in the cure for sharded data."""
    found = list(seedings)
    for seeding in found:
        for read in ancestors([seeding.value or NONE]):
            if isinstance(read, Call) and (generator := labels("seed-readers").get(read.api)):
                earlier = seeds.reaching(generator, read)
                found += [s for s in earlier if s.is_in_force and s not in found]
    return found
