import ast
import re
from collections.abc import Iterator

from porter.analysis.program import Program, parse_version
from porter.analysis.trace import Import
from porter.ascend.packages import BRIDGE, COMPAT, import_that_excludes, imports_of, tries
from porter.lint.editing import at, line_of
from porter.lint.rule import Diagnostic, ProgramRule
from porter.rewrite.edits import Code, Fix, ReplaceImport
from porter.source.document import Span

_EXAMPLE = """
    import npu_device
    import tensorflow.compat.v1 as tf
    from %s.estimator.npu.util import set_iteration_per_loop

    npu_device.compat.enable_v1()
    step = tf.train.AdamOptimizer().minimize(loss)
    sess = tf.Session(config=config)
    sess.run(set_iteration_per_loop(sess, step, 10))
    """
_LEFT_OUT_OF_COMPAT = re.compile(r"loss_?scale", re.IGNORECASE)


class WrongPackage(ProgramRule):
    """A TensorFlow 2 program imports `npu_bridge`, which only TensorFlow 1.15 has.

    The same modules are under `npu_device.compat.v1`. A program is for TensorFlow 2 if it needs
    `npu_device`, or if `framework-version` says so. An import that tries both packages is right.
    """

    code = "NPU012"
    name = "wrong-package"
    why = "The import fails on the NPU machine, or a `try` hides that and the feature stays off."
    source = "The build of the adapter for TensorFlow 2.6.5, which moves `npu_bridge` there."
    fix_safety = (
        "Safe where the program needs `npu_device`: the import could only fail. Unsafe under a "
        "`try`, or on the word of the setting. The loss-scale classes have no copy, and get no fix."
    )
    bad = (_EXAMPLE % BRIDGE,)
    good = (_EXAMPLE % COMPAT,)

    def check(self, program: Program) -> Iterator[Diagnostic]:
        is_set_to_2 = parse_version(self.options.framework_version) >= (2,)
        is_alone = not imports_of(program, "npu_device")
        for bridge in {each.statement: each for each in imports_of(program, BRIDGE)}.values():
            device = import_that_excludes(program, bridge)
            if _has_fallback(bridge) or not (device or (is_set_to_2 and is_alone)):
                continue
            reason = (
                f"imports `npu_device` {line_of(device, bridge)}" if device else "is set for it"
            )
            message = f"TensorFlow 2 has no `npu_bridge`, and the program {reason}; use `{COMPAT}`"
            yield Diagnostic(at(bridge), message, _fix(bridge, bool(device) and not tries(bridge)))


def _has_fallback(bridge: Import) -> bool:
    return any("npu_device" in ast.dump(statement) for statement in tries(bridge))


def _fix(bridge: Import, is_safe: bool) -> Fix | None:
    statement = bridge.statement
    source = bridge.script.segment(Span.of(statement))
    match statement:
        case _ if _LEFT_OUT_OF_COMPAT.search(source):
            return None
        case ast.ImportFrom():
            new = source.replace(BRIDGE, COMPAT, 1)
        case ast.Import(names=[ast.alias(name=path, asname=str(name))]) if path != BRIDGE:
            # `import ... as` would go through the attribute `npu_device.compat`, which is another.
            module, _, own = path.replace(BRIDGE, COMPAT, 1).rpartition(".")
            new = f"from {module} import {own} as {name}"
        case _:
            return None
    edit = ReplaceImport(at(bridge, statement), Code("${0}", (new,)))
    return Fix(f"Import from `{COMPAT}`", (edit,), is_safe)
