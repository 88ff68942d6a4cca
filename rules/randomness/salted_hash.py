import ast
from collections.abc import Iterator

from porter.analysis.program import Program
from porter.analysis.sets import may_hold_text, restarts_with_a_hash_seed
from porter.analysis.trace import Call
from porter.analysis.training_flow import TrainingFlow
from porter.analysis.values import Symbol
from porter.lint.editing import at, text
from porter.lint.rule import Diagnostic, ProgramRule
from porter.rewrite.edits import Code, Edit, Fix, Replace, SetArgument

_HASH = "builtins.hash"
_ONE_HOT = "keras.preprocessing.text.one_hot"
_TRICK = "keras.preprocessing.text.hashing_trick"
_MD5 = Code('"md5"')
_EXAMPLE = """
import tensorflow as tf
from tensorflow.keras.preprocessing.text import %s

x = [%s for line in open("reviews.txt")]
tf.keras.models.load_model("start.keras").fit(x, y)
"""


class SaltedHash(ProgramRule):
    """Training data is computed from Python's `hash`.

    The hash of a string changes from one process to the next, whatever the seeds. Keras's
    `text.one_hot` numbers words with it, and so does `hashing_trick` by default.
    """

    code = "RND022"
    name = "salted-hash"
    why = "Words get other ids in each process, so the NPU run and its reference see other data."
    source = "Python's documentation of `object.__hash__`; observed on TensorFlow 2.15."
    fix_safety = (
        "Unsafe: a hash that never changes takes its place. Code that prepares input for the "
        "trained model must then use the same one."
    )
    bad = (
        _EXAMPLE % ("one_hot", "one_hot(line, 50)"),
        """
        import keras

        x = [hash(word) % 50 for word in open("corpus.txt").read().split()]
        keras.models.load_model("start.keras").fit(x, y)
        """,
    )
    good = (_EXAMPLE % ("hashing_trick", 'hashing_trick(line, 50, hash_function="md5")'),)

    def check(self, program: Program) -> Iterator[Diagnostic]:
        for call in filter(_is_salted, program.calls(f"{_HASH} {_ONE_HOT} {_TRICK}")):
            is_used = call in program.derive(TrainingFlow).training.at_all
            if is_used and not restarts_with_a_hash_seed(program):
                edit = _stable_hash(call)
                yield Diagnostic(
                    at(call),
                    f"{call.label} gives a string another number in each run, and training uses it",
                    edit and Fix("Use a hash that never changes", (edit,), safe=False),
                )


def _is_salted(call: Call) -> bool:
    if call.api == _HASH:
        return any(map(may_hold_text, call.args))
    function = call.argument("hash_function", 2) if call.api == _TRICK else None
    return function is None or function.default is None or function.type == _HASH


def _stable_hash(call: Call) -> Edit | None:
    if not (call.is_plain and isinstance(call.node, ast.Call)):
        return None
    if call.api == _HASH:
        hashed = text(call, call.node.args[0])
        return Replace(at(call), Code("${zlib.crc32}(${builtins.str}(${0}).encode())", (hashed,)))
    if call.api == _TRICK:
        return SetArgument(at(call), "hash_function", _MD5, 2)
    if len(call.args) > 2 or not isinstance(call.callee, Symbol):
        return None
    module = call.callee.written.rpartition(".")[0]
    written = [text(call, node) for node in call.node.args]
    written += [text(call, keyword.value) for keyword in call.node.keywords]
    labels = [""] * len(call.args) + [f"{name}=" for name in call.kwargs]
    holes = [f"{label}${{{i}}}" for i, label in enumerate(labels)]
    template = f"${{{module}.hashing_trick}}({', '.join(holes)}, hash_function={_MD5.template})"
    return Replace(at(call), Code(template, tuple(written)))
