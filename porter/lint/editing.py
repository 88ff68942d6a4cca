"""From the analysis's sites and places to the rewriter's locations and edits."""

import ast

from porter.analysis.insertion import InsertionPoint
from porter.analysis.trace import Site
from porter.rewrite.edits import Code, Insert, Location
from porter.source.document import Span


def at(site: Site, node: ast.expr | ast.stmt | None = None) -> Location:
    """The location of `site`, or of another node in its file."""
    return Location.of(site.script, node or site.node)


def text(site: Site, node: ast.expr) -> str:
    """An expression in the file of `site`, as its author wrote it if that fits on a line."""
    is_one_line = node.lineno == node.end_lineno
    return site.script.segment(Span.of(node)) if is_one_line else ast.unparse(node)


def insert(place: InsertionPoint, code: Code, order: int = 0, paragraph: bool = False) -> Insert:
    return Insert(Location.of(place.script, place.statement), code, place.after, order, paragraph)


def before(site: Site) -> InsertionPoint:
    return InsertionPoint(site.script, site.statement)


def after(site: Site) -> InsertionPoint:
    return InsertionPoint(site.script, site.statement, after=True)


def line_of(site: Site, seen_from: Site) -> str:
    """Where `site` is, for a message about `seen_from`."""
    other_file = "" if site.script is seen_from.script else f" of {site.script.path.name}"
    return f"on {site.script.line(site.node.lineno)}{other_file}"
