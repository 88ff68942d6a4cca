import ast
import re
from collections.abc import Iterator
from typing import NamedTuple

from porter.analysis import syntax
from porter.analysis.api_tables import is_call, labels, section
from porter.analysis.program import Program
from porter.analysis.trace import Call, Entry, Iteration, Site
from porter.analysis.training_flow import Reach, TrainingFlow, only_fills_a_lookup
from porter.analysis.values import Member, Value
from porter.lint.editing import at
from porter.lint.rule import Diagnostic, ProgramRule
from porter.rewrite.edits import Code, Edit, Fix, Insert, Replace
from porter.rules.randomness._edits import sort

_TITLE = "Sort the listing"
_BY_NAME = "lambda entry: entry.name"
_SORTED_TREE = (
    "${builtins.sorted}((top, ${builtins.sorted}(folders), ${builtins.sorted}(files)) "
    "for top, folders, files in ${it})"
)
_FOLDERS, _FILES = 1, 2
"""The places of the two lists in what `os.walk` yields."""


class Listing(NamedTuple):
    call: Call
    kind: str
    is_certain: bool
    unsorted: frozenset[int] = frozenset()
    """For a walk over a tree: which of `_FOLDERS` and `_FILES` need sorting."""


class UnsortedListing(ProgramRule):
    """Training data is read in the order in which the file system lists it.

    That order is often the same twice on one disk, and another on a copy of the folder. A seeded
    shuffle afterwards does not help, since it starts from another order. `Dataset.list_files` and
    `match_filenames_once` sort what they find, and are not reported.
    """

    code = "RND012"
    name = "unsorted-listing"
    why = "The NPU machine lists the files in another order than the reference machine."
    source = "Python's documentation of `os.listdir` and `glob`; observed for `tf.io.gfile.glob`."
    fix_safety = (
        "Safe: the listing is sorted, as are other listings of that place, and stays an "
        "iterator where it may be used as one. Unsafe for a `glob` method of an unknown class, "
        "and where a walk could no longer be pruned."
    )
    bad = (
        """
        import glob
        import tensorflow as tf

        data = tf.data.TFRecordDataset(glob.glob("shards/*.tfrecord")).shuffle(64, seed=1)
        tf.keras.models.load_model("start.keras").fit(data)
        """,
        """
        import os
        import keras
        import numpy as np

        rows = []
        for folder, folders, names in os.walk("samples"):
            rows += [np.load(os.path.join(folder, name)) for name in names]
        keras.models.load_model("start.keras").fit(np.stack(rows), y)
        """,
    )
    good = (
        """
        import glob
        import os
        import tensorflow as tf

        for old in glob.glob("logs/*"):
            os.remove(old)
        data = tf.data.TFRecordDataset(sorted(glob.glob("shards/*.tfrecord")))
        tf.keras.models.load_model("start.keras").fit(data)
        """,
    )

    def check(self, program: Program) -> Iterator[Diagnostic]:
        found = (_examine(program, *match) for match in program.match(labels("listings")))
        for listing in {listing.call.node: listing for listing in found if listing}.values():
            effect = "reaches training" if listing.is_certain else "seems to feed the training data"
            message = f"{listing.call.label} gives the file system's own order, which {effect}"
            yield Diagnostic(at(listing.call), message, _fix(program, listing))


def _fix(program: Program, listing: Listing) -> Fix | None:
    call, node = listing.call, listing.call.node
    if not isinstance(node, ast.Call) or syntax.is_call_of(node, "map"):
        return None
    user = syntax.parent(call.statement, node)
    if listing.kind == "tree":
        return _sort_tree(listing, user)
    if isinstance(user, ast.withitem):
        walks = {i.node: i for i in program.of(Iteration) if i.over is call}
        edits = tuple(sort(i, n, _BY_NAME) for n, i in walks.items() if isinstance(n, ast.Name))
        return Fix(_TITLE, edits) if edits else None
    edit = sort(call, node, _BY_NAME if listing.kind == "entries" else None)
    if listing.kind == "list":
        others = (sort(t, t.node) for t in _twins(program, listing) if isinstance(t.node, ast.Call))
        return Fix(_TITLE, (edit, *others))
    if _takes_any_iterable(user):
        return Fix(_TITLE, (edit,))
    if listing.kind == "unknown":
        return Fix(_TITLE, (edit,), safe=False)
    return Fix(_TITLE, (_as_iterator(edit),))


def _sort_tree(listing: Listing, user: ast.AST | None) -> Fix:
    call = listing.call
    if edits := _sort_in_the_loop(listing, user):
        return Fix(_TITLE, edits)
    edit = Replace(at(call), Code(_SORTED_TREE))
    may_be_pruned = _is_top_down(call) and not (
        isinstance(user, ast.comprehension) or syntax.is_call_of(user, "next", "list", "sorted")
    )
    edit = edit if _takes_any_iterable(user) else _as_iterator(edit)
    return Fix(_TITLE, (edit,), safe=not may_be_pruned)


def _sort_in_the_loop(listing: Listing, loop: ast.AST | None) -> tuple[Edit, ...]:
    """Sorting a walk's lists in place also decides the order in which it goes on."""
    if not isinstance(loop, ast.For):
        return ()
    names = [getattr(part, "id", None) for part in getattr(loop.target, "elts", ())]
    if len(names) != 3 or (_FOLDERS in listing.unsorted and not _is_top_down(listing.call)):
        return ()
    if not all(names[part] and names[part] not in names[part + 1 :] for part in listing.unsorted):
        return ()
    lines = "\n".join(f"{names[part]}.sort()" for part in sorted(listing.unsorted))
    return (Insert(at(listing.call, loop.body[0]), Code(lines)),)


def _is_top_down(walk: Call) -> bool:
    given = walk.argument("topdown", 1) or walk.argument("in_order")
    return given is None or given.default is True


def _takes_any_iterable(user: ast.AST | None) -> bool:
    is_loop = isinstance(user, ast.For | ast.comprehension | ast.Starred | ast.YieldFrom)
    return is_loop or syntax.is_call_of(
        user, "list", "tuple", "sorted", "enumerate", "zip", "map", "filter"
    )


def _as_iterator(edit: Replace) -> Replace:
    return Replace(edit.at, Code(f"${{builtins.iter}}({edit.code.template})"))


def _twins(program: Program, listing: Listing) -> list[Call]:
    """The listings that must keep step with this one: repeats, and those that number classes."""
    numbered = {call.receiver for call in program.calls("*.index")}
    numbered.update(
        walk.over
        for walk in program.of(Iteration)
        if isinstance(walk.over, Call) and walk.over.api == listing.call.api
        if _is_passed_to(walk, "enumerate", "zip")
    )
    written = ast.unparse(listing.call.node)
    found = {
        call.node: call
        for call in program.calls(listing.call.api)
        if call.node is not listing.call.node and isinstance(call.node, ast.Call)
        if (call in numbered and listing.call in numbered) or ast.unparse(call.node) == written
        if not _is_passed_to(call, "sorted", "len", "set")
    }
    return list(found.values())


def _is_passed_to(site: Site, *builtins: str) -> bool:
    return syntax.is_call_of(syntax.parent(site.statement, site.node), *builtins)


def _examine(program: Program, call: Call, kind: str) -> Listing | None:
    if _mentions("checkpoint-words", ast.unparse(call.node)):
        return None
    flow = program.derive(TrainingFlow)
    reach = flow.training
    is_certain = call in reach.at_all
    if not is_certain:
        if not (_is_named_for_data(call) and flow.may_feed_training(call)):
            return None
        is_unused = call not in program.derive(_used) and _is_kept(call)
        reach = Reach([call]) if is_unused else program.derive(_read)
    if kind == "tree":
        unsorted = _unsorted_parts(program, call, reach)
        return Listing(call, kind, is_certain, unsorted) if unsorted else None
    is_cut = any(isinstance(v, Member) and v.key and v.owner is call for v in reach.at_all)
    if (call in reach.in_order or is_cut) and not only_fills_a_lookup(call, call.node):
        return Listing(call, kind, is_certain)
    return None


def _is_named_for_data(call: Call) -> bool:
    """Whether `call` is in code that builds training data, going by its names."""
    functions = (entry.function for entry in call.within(Entry) if entry.function)
    names = [
        getattr(node, "name", "")
        for function in functions
        for node in (function.node, function.owner and function.owner.node)
    ]
    context = re.sub("(?<=[a-z])(?=[A-Z])", "_", " ".join([ast.unparse(call.node), *names]))
    return _mentions("data-words", context) and not _mentions("other-words", context)


def _unsorted_parts(program: Program, walk: Call, reach: Reach) -> frozenset[int]:
    used = {_FOLDERS, _FILES}.intersection(_part(walk, value) for value in reach.in_order)
    if walk in reach.in_order and not _is_passed_to(walk, "next"):
        used.add(_FOLDERS)
    for call in program.calls("builtins.sorted"):
        if call.args and _part(walk, call.args[0]) == _FOLDERS and _is_in_place(call):
            used.discard(_FOLDERS)
    return frozenset(used)


def _read(program: Program) -> Reach:
    """What the files that are read before the end of training were chosen by."""
    readers = program.calls(section("file-readers"))
    return Reach(filter(program.derive(TrainingFlow).may_feed_training, readers))


def _used(program: Program) -> set[Value]:
    calls = (call for call in program.of(Call) if call.api != "builtins.len")
    return Reach(source for call in calls for source in call.inputs).at_all


def _part(walk: Call, value: Value) -> int | None:
    """The index of `value` in what `walk` yields, if it is such an item."""
    if not (isinstance(value, Member) and value.key and isinstance(value.owner, Iteration)):
        return None
    over = value.owner.over
    if is_call(over, "builtins.sorted") and over.args:
        over = over.args[0]
    index = value.key.default
    return index % 3 if over is walk and isinstance(index, int) else None


def _is_in_place(sorting: Call) -> bool:
    match sorting.statement:
        case ast.Expr() | ast.Assign([ast.Subscript(slice=ast.Slice())]):
            return True
    return False


def _is_kept(call: Call) -> bool:
    """Whether the listing is returned or stored in an object, for code that was not followed."""
    match call.statement:
        case ast.Return(value) | ast.Assign([ast.Attribute()], value):
            return not syntax.is_call_of(value, "len", "sorted", "bool", "any", "sum", "set")
    return False


def _mentions(words: str, text: str) -> bool:
    return re.search(section(words), text.lower()) is not None
