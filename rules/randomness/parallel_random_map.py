from collections.abc import Iterator

from porter.analysis.program import Program
from porter.analysis.randomness.races import Races
from porter.lint.editing import at, line_of
from porter.lint.rule import Diagnostic, ProgramRule
from porter.rewrite.edits import Code
from porter.rules.randomness._edits import set_arguments

_EXAMPLE = """
import tensorflow as tf

def augment(image, label):
    return image + tf.random.normal([], seed=1), label

data = tf.data.Dataset.from_tensor_slices((x, y))
data = data.%s.batch(8)
tf.keras.models.load_model("start.keras").fit(data)
"""


class ParallelRandomMap(ProgramRule):
    """Several workers of the input pipeline draw from one random stream.

    A seed fixes the stream, but not which sample gets which number. That holds for a parallel
    `tf.data` map, even with an op seed or `deterministic=True`; for Keras's `workers`; for
    Python code in MindSpore's worker threads, of which `map` has several by default; and for
    Python's own threads and pools, joblib and scikit-learn's `n_jobs`. Even a single MindSpore
    worker races with another step, or with the training loop, that uses the same generator. So
    does Python code before a `prefetch`.

    To keep the speed, use stateless random ops with a seed for each sample, or
    `enable_op_determinism()` on TensorFlow 2.8 and later. In MindSpore, built-in transforms and
    `python_multiprocessing=True` repeat. Where that argument depends on whether the device is the
    CPU, and porter cannot tell the device, the finding is a warning.
    """

    code = "RND008"
    name = "parallel-random-map"
    why = "Each run augments its samples differently, so the inputs differ from step 0."
    source = "Observed on TensorFlow 1.15 and 2.15, and on MindSpore 2.10."
    fix_safety = (
        "Unsafe: the step is given one worker, which may slow the input down. A step "
        "that shares its generator with another, or with the loop, gets no fix: give it its own. "
        "Nor do single threads and pools of processes: give each task a seed."
    )
    bad = (
        _EXAMPLE % "map(augment, num_parallel_calls=tf.data.AUTOTUNE)",
        """
        import mindspore as ms
        import numpy as np

        data = ms.dataset.NumpySlicesDataset((x, y), ["x", "y"])
        data = data.map(lambda x: x + np.random.rand(), "x").batch(8)
        ms.Model(net, loss, optimizer).train(1, data)
        """,
    )
    good = (_EXAMPLE % "map(lambda x, y: (x / 255, y), num_parallel_calls=4).map(augment)",)

    def check(self, program: Program) -> Iterator[Diagnostic]:
        for step, draw, serial, rival, is_certain in program.derive(Races).find():
            what = f"{draw.call.label} {line_of(draw.call, step)}"
            if rival:
                how = f"while another thread draws for {rival.label} {line_of(rival, step)}"
            elif is_certain:
                how = "in several workers, which draw in any order"
            else:
                how = "in several workers, which on some devices are threads that draw in any order"
            values = {spec: Code(value) for spec, value in serial.items()}
            fix = set_arguments("Use one worker", step, values)
            message = f"{step.label} runs {what} {how}"
            yield Diagnostic(at(step), message, fix, severity=None if is_certain else "warning")
