import ast
from collections.abc import Iterator

from porter.analysis.api_tables import rows, section
from porter.analysis.program import Program
from porter.analysis.randomness.races import is_deterministic, is_several
from porter.analysis.trace import Branch, Call, Store
from porter.analysis.training_flow import TrainingFlow
from porter.analysis.values import NOTHING, Value
from porter.lint.editing import at, text
from porter.lint.rule import Diagnostic, ProgramRule
from porter.rewrite.edits import Code, Fix, Replace
from porter.rules.randomness._edits import set_arguments
from porter.seeding.expressions import while_recording

_TITLE = "Keep the order"
_EFFECT = "hands on samples in the order in which they are ready"
_OPTIONS = tuple(f"tensorflow.data.Options.{start}deterministic" for start in ("", "experimental_"))
_EXAMPLE = """
import tensorflow as tf
%s
data = tf.data.TFRecordDataset(files).map(parse, num_parallel_calls=8, deterministic=False)
tf.keras.models.load_model("start.keras").fit(data)
"""


class UnorderedPipeline(ProgramRule):
    """The input pipeline is allowed to hand on samples in whatever order they are ready.

    This is what `deterministic=False`, `sloppy=True`, `imap_unordered` and `as_completed` ask for,
    and `shuffle_files=True` in TensorFlow Datasets unless its `read_config` has a `shuffle_seed`.
    `enable_op_determinism()` overrides those of `tf.data`.
    """

    code = "RND009"
    name = "unordered-pipeline"
    why = "Batches depend on thread timing, so no two runs train on the same ones."
    source = "TensorFlow's `tf.data` reference; observed on TensorFlow 2.15."
    fix_safety = (
        "Unsafe: the order is kept, so one slow sample holds up those behind it. `shuffle_files` "
        "is turned off only while porter records, since it also gives each epoch its own order."
    )
    bad = (
        _EXAMPLE % "",
        """
        import tensorflow as tf

        options = tf.data.Options()
        options.experimental_deterministic = False
        data = tf.data.TFRecordDataset(files, num_parallel_reads=4).with_options(options)
        tf.keras.models.load_model("start.keras").fit(data)
        """,
    )
    good = (_EXAMPLE % "\ntf.config.experimental.enable_op_determinism()",)

    def check(self, program: Program) -> Iterator[Diagnostic]:
        yield from _arguments(program)
        yield from _options(program)
        for call in program.calls(section("as-completed")):
            if call in program.derive(TrainingFlow).training.in_order:
                yield Diagnostic(at(call), f"{call.label} {_EFFECT}", _wait_in_turn(call))


def _arguments(program: Program) -> Iterator[Diagnostic]:
    for call, row in program.match(rows("unordered")):
        if "switch" in row and not _may_differ(call.argument(row["switch"]), row["ordered"]):
            continue
        if call.argument(row.get("unless", "")):
            continue
        if "workers" in row and not is_several(call.argument(row["workers"])):
            continue
        is_used = program.derive(TrainingFlow).may_feed_training(call)
        if is_used and not is_deterministic(program, call):
            values = {row["switch"]: Code(row["ordered"])} if "switch" in row else {}
            if "shuffles" in row and (node := call.argument_node(row["switch"])):
                ordered = Code(row["ordered"], (text(call, node),))
                values[row["switch"]] = while_recording(ordered, "${0}")
            fix = set_arguments(_TITLE, call, values)
            yield Diagnostic(at(call), f"{call.label} {_EFFECT}", fix)


def _options(program: Program) -> Iterator[Diagnostic]:
    stores = [store for store in program.of(Store) if store.target.api in _OPTIONS]
    for store in stores:
        owner = store.target.owner
        later = (s for s in stores if s.index > store.index and s.target.owner is owner)
        if any(set(s.within(Branch)) <= set(store.within(Branch)) for s in later):
            continue
        is_used = program.derive(TrainingFlow).may_feed_training(owner, store)
        if is_used and _may_differ(store.value, "True") and not is_deterministic(program, store):
            message = f"With `{store.target.name}` off, the dataset {_EFFECT}"
            node = store.value_node
            edit = Replace(at(store, node), Code("True")) if node else None
            yield Diagnostic(at(store), message, edit and Fix(_TITLE, (edit,), safe=False))


def _may_differ(switch: Value | None, ordered: str) -> bool:
    """Whether a switch may have the other value than `ordered`. None leaves the order alone."""
    defaults = [option.default for option in switch.options] if switch else []
    return any(d is NOTHING or (d is not None and str(bool(d)) != ordered) for d in defaults)


def _wait_in_turn(call: Call) -> Fix | None:
    match call.node:
        case ast.Call(ast.Attribute(pool, "imap_unordered") as method):
            edit = Replace(at(call, method), Code("${0}.imap", (text(call, pool),)))
        case ast.Call(function, [_], []):
            edit = Replace(at(call, function), Code("${builtins.iter}"))
        case _:
            return None
    return Fix(_TITLE, (edit,), safe=False)
