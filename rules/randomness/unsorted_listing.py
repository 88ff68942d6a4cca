import ast
from collections.abc import Iterator

from porter.analysis.program import Program
from porter.analysis.trace import Call, Iteration
from porter.lint.editing import at
from porter.lint.rule import Diagnostic, ProgramRule
from porter.rewrite.edits import Code, Edit, Fix, Insert, Replace
from porter.rules.randomness._flow import is_call_of, parent
from porter.rules.randomness._listings import FOLDERS, Listing, find_listings, twins
from porter.rules.randomness._sorting import sort

_TITLE = "Sort the listing"
_BY_NAME = "lambda entry: entry.name"
_SORTED_TREE = (
    "${builtins.sorted}((top, ${builtins.sorted}(folders), ${builtins.sorted}(files)) "
    "for top, folders, files in ${it})"
)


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
        for listing in find_listings(program):
            effect = "reaches training" if listing.is_certain else "seems to feed the training data"
            message = f"{listing.call.label} gives the file system's own order, which {effect}"
            yield Diagnostic(at(listing.call), message, _fix(program, listing))


def _fix(program: Program, listing: Listing) -> Fix | None:
    call, node = listing.call, listing.call.node
    if not isinstance(node, ast.Call) or is_call_of(node, "map"):
        return None
    if listing.kind == "tree":
        return _sort_tree(listing, node)
    user = parent(call, node)
    if isinstance(user, ast.withitem):
        walks = {i.node: i for i in program.of(Iteration) if i.over is call}
        edits = tuple(sort(i, n, _BY_NAME) for n, i in walks.items() if isinstance(n, ast.Name))
        return Fix(_TITLE, edits) if edits else None
    edit = sort(call, node, _BY_NAME if listing.kind == "entries" else None)
    if listing.kind == "list":
        others = (sort(t, t.node) for t in twins(program, listing) if isinstance(t.node, ast.Call))
        return Fix(_TITLE, (edit, *others))
    if _takes_any_iterable(user):
        return Fix(_TITLE, (edit,))
    if listing.kind == "unknown":
        return Fix(_TITLE, (edit,), safe=False)
    return Fix(_TITLE, (_as_iterator(edit),))


def _sort_tree(listing: Listing, node: ast.Call) -> Fix:
    call = listing.call
    user = parent(call, node)
    if edits := _sort_in_the_loop(listing, user):
        return Fix(_TITLE, edits)
    edit = Replace(at(call), Code(_SORTED_TREE))
    may_be_pruned = _is_top_down(call) and not (
        isinstance(user, ast.comprehension) or is_call_of(user, "next", "list", "sorted")
    )
    edit = edit if _takes_any_iterable(user) else _as_iterator(edit)
    return Fix(_TITLE, (edit,), safe=not may_be_pruned)


def _sort_in_the_loop(listing: Listing, loop: ast.AST | None) -> tuple[Edit, ...]:
    """Sorting a walk's lists in place also decides the order in which it goes on."""
    if not isinstance(loop, ast.For):
        return ()
    names = [getattr(part, "id", None) for part in getattr(loop.target, "elts", ())]
    if len(names) != 3 or (FOLDERS in listing.unsorted and not _is_top_down(listing.call)):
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
    return is_loop or is_call_of(
        user, "list", "tuple", "sorted", "enumerate", "zip", "map", "filter"
    )


def _as_iterator(edit: Replace) -> Replace:
    return Replace(edit.at, Code(f"${{builtins.iter}}({edit.code.template})"))
