from collections.abc import Iterator

from porter.analysis.program import Program
from porter.analysis.randomness.sources import is_off
from porter.analysis.trace import Call
from porter.lint.editing import at
from porter.lint.rule import Diagnostic, ProgramRule
from porter.rewrite.edits import Fix
from porter.seeding.expressions import DRAWN_SEED, drawn_seed, give_seed, while_recording
from porter.seeding.variety import Variety

_CROP = "tensorflow.image.sample_distorted_bounding_box"
_POOLS = "tensorflow.nn.fractional_{avg,max}_pool"
_EXAMPLE = """
import tensorflow as tf

def crop(image, label):
    begin, size, _ = tf.image.sample_distorted_bounding_box(tf.shape(image), boxes%s)
    return tf.image.resize(tf.slice(image, begin, size), (224, 224)), label

tf.keras.utils.set_random_seed(7)
data = tf.data.Dataset.from_tensor_slices((images, labels)).map(crop)
tf.keras.models.load_model("start.keras").fit(data.batch(32))
"""


class OpIgnoresSeed(ProgramRule):
    """A TensorFlow op that ignores the graph's seed has no seed of its own.

    `sample_distorted_bounding_box`, which makes the crops of most ImageNet pipelines, and the
    fractional pools obey only their `seed` argument, and take 0 to mean none.
    """

    code = "RND021"
    name = "op-ignores-seed"
    why = "Each run takes other crops or pooling regions, whatever else is seeded."
    fix_safety = (
        "Safe: the crop draws a seed from Python's `random` each time it is built, so two views of "
        "an image still differ. A pool has no fix, since a seed also freezes its regions."
    )
    source = "Observed on TensorFlow 1.15, 2.15 and 2.22."
    bad = (_EXAMPLE % "",)
    good = (_EXAMPLE % ", seed=1",)

    def check(self, program: Program) -> Iterator[Diagnostic]:
        for call in program.calls(f"{_CROP} {_POOLS}"):
            specs = ("seed@2", "seed2@3") if call.api == _CROP else ("seed", "seed2")
            seeds = map(call.argument, specs)
            if all(seed is None or is_off(seed) or seed.default is None for seed in seeds):
                message = f"{call.label} ignores the graph's seed, and has no `seed` of its own"
                fix = self._fix(program, call) if call.api == _CROP else None
                yield Diagnostic(at(call), message, fix)

    def _fix(self, program: Program, call: Call) -> Fix | None:
        """The seed is drawn each time the op is built, so that no two crops have the same."""
        variety = program.derive(Variety, self.options)
        hazards = [hazard for hazard in variety.hazards if hazard.source.call.node is call.node]
        seed = drawn_seed(program, call)
        if not seed or not all(hazard.cure for hazard in hazards):
            seed = while_recording(DRAWN_SEED, "0")
        edit = give_seed(call, "seed@2", seed)
        cures = dict.fromkeys(edit for hazard in hazards for edit in hazard.cure)
        return edit and Fix("Give the op a seed", (edit, *cures))
