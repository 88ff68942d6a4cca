import ast
from collections.abc import Iterator

from porter.analysis.program import Program
from porter.ascend import model_dir
from porter.ascend.npu_estimator import Spec, specs
from porter.lint.editing import at
from porter.lint.rule import Diagnostic, ProgramRule
from porter.rewrite.edits import Code, Fix, Replace

_EXAMPLE = """
    import tensorflow as tf
    from npu_bridge.npu_init import NPUEstimator, NPUEstimatorSpec, NPURunConfig

    def model_fn(features, mode, config):
        def write(step, loss):
            summary = tf.contrib.summary
            with summary.create_file_writer(config.model_dir).as_default():
                return [summary.scalar("loss", loss, step=step)]

        train_op = tf.train.AdamOptimizer().minimize(loss)
        return NPUEstimatorSpec(mode, train_op=train_op, host_call=(write, [step, loss]))

    NPUEstimator(model_fn, %s).train(input_fn)
    """


class ConfigWithoutModelDir(ProgramRule):
    """The model function of an NPUEstimator uses `config.model_dir`, which is None.

    A plain Estimator copies its `model_dir` into the config that the function gets. NPUEstimator
    does not, so only a folder that was given to `NPURunConfig` is there.
    """

    code = "LOG008"
    name = "config-without-model-dir"
    why = "Summaries and other files that are meant for the model's folder are never written."
    source = "The adapter's npu_estimator.py."
    fix_safety = (
        "Safe: the Estimator's folder is put into its config as well. Unsafe where it has none: "
        "the function then uses the folder `summaries`."
    )
    bad = (_EXAMPLE % '"out", NPURunConfig()', _EXAMPLE % "config=NPURunConfig()")
    good = (_EXAMPLE % 'config=NPURunConfig(model_dir="out")',)

    def check(self, program: Program) -> Iterator[Diagnostic]:
        for spec in specs(program):
            if function := model_dir.function_without_folder(spec):
                message = "`config.model_dir` is None, as the `NPURunConfig` has no `model_dir`"
                for use in _unguarded_uses(function):
                    yield Diagnostic(at(spec.call, use), message, _fix(spec, use))


def _unguarded_uses(function: ast.FunctionDef) -> list[ast.Attribute]:
    """A function that tests the value anywhere is taken to be ready for None."""
    uses = []
    for parent in ast.walk(function):
        for node in ast.iter_child_nodes(parent):
            match node:
                case ast.Attribute(value=ast.Name(id="config"), attr="model_dir"):
                    if isinstance(parent, ast.If | ast.IfExp | ast.Compare | ast.UnaryOp):
                        return []
                    uses += [] if isinstance(parent, ast.BoolOp) else [node]
    return uses


def _fix(spec: Spec, use: ast.Attribute) -> Fix | None:
    if not model_dir.given_folder(spec):
        edit = Replace(at(spec.call, use), Code(f"${{it}} or {model_dir.FALLBACK}"))
        return Fix("Use the folder `summaries`", (edit,), safe=False)
    edits = model_dir.pass_folder(spec)
    return Fix("Put the Estimator's folder into its config", tuple(edits)) if edits else None
