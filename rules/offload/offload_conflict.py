from collections.abc import Iterator

from porter.analysis import paths
from porter.analysis.program import Program
from porter.analysis.trace import Site
from porter.ascend.offload.conflicts import conflicts
from porter.ascend.offload.device_loops import find_loops
from porter.ascend.offload.recipes import Recipe
from porter.ascend.options import OptionValue
from porter.lint.editing import at, line_of
from porter.lint.rule import Diagnostic
from porter.rules.offload._examples import NPU_ESTIMATOR, SESSION, TENSORFLOW_2
from porter.rules.offload._rule import OffloadRule


class OffloadConflict(OffloadRule):
    """Iteration offload is combined with something that rules it out.

    The input must be a Dataset with an initializable iterator. A one-shot iterator, `feed_dict`,
    `mix_compile_mode`, dynamic input in `lazy_recompile` mode and Keras's `fit` on TensorFlow 1 do
    not work with N > 1. A one-shot iterator aborts any run of the session, also one that validates
    or predicts. On TensorFlow 2, a Python function in the loop keeps it from being offloaded.
    """

    code = "OFF011"
    name = "offload-conflict"
    why = "The run aborts on the NPU, or its loop has no new batch for each step."
    bad = (
        SESSION.but("make_initializable_iterator", "make_one_shot_iterator"),
        SESSION + "sess.run(loss(validation.make_one_shot_iterator().get_next()))\n",
        TENSORFLOW_2.but("next(batches)", "tf.numpy_function(load, [], tf.float32)"),
        SESSION.but("run(train_op)", "run(train_op, {images: x})"),
        NPU_ESTIMATOR.but("=10)", "=10, mix_compile_mode=True)"),
    )

    def check_recipe(self, recipe: Recipe) -> Iterator[Diagnostic]:
        if size := recipe.size:
            for site, conflict, is_certain in conflicts(recipe):
                if paths.together(site, size.site):
                    yield _report(site, conflict, size, is_certain)

    def check_tensorflow_2(self, program: Program) -> Iterator[Diagnostic]:
        for loop in find_loops(program):
            if loop.size and loop.size.number != 1:
                for call in loop.host_calls:
                    conflict = f"{call.label} runs on the host, so the NPU cannot loop"
                    yield _report(call, conflict, loop.size, True)


def _report(site: Site, conflict: str, size: OptionValue, is_certain: bool) -> Diagnostic:
    number = f"N = {size.number}" if size.number else "N > 1"
    message = f"{conflict} with {number} ({size.label} {line_of(size.site, site)})"
    return Diagnostic(at(site), message, None, "error" if size.number and is_certain else "warning")
