"""Text to a syntax tree, or the reason why there is none."""

import ast
import re
import sys
import warnings
from collections.abc import Callable

from porter.source.document import Document, Script
from porter.source.errors import SourceError
from porter.source.limits import admit_code

_PYTHON_2 = {
    "a print statement": r"(^|[:;])\s*print(\s+[^\s(=.,)\]]|['\"])",
    "an exec statement": r"(^|[:;])\s*exec\s+[^\s(=.,)\]]",
    "`except Error, name`": r"^\s*except\s+([\w.]+|\(.*\))\s*,\s*\w+\s*:",
    "`raise Error, message`": r"^\s*raise\s+[\w.]+\s*,",
    "the operator `<>`": r"<>",
    "backticks": r"`.+`",
    "a `ur` string": r"(?i)\bur['\"]",
    "a long integer": r"\b\d+[lL]\b",
    "an octal number without `0o`": r"(?<![\w.])0[0-7]*[1-7][0-7]*\b(?!\.)",
    "a tuple as a parameter": r"\blambda\s*\(|^\s*def\s+\w+\s*\(([^=()]*,)?\s*\(",
}
_NEWER = {
    "`except*`": ((3, 11), r"^\s*except\s*\*"),
    "a `type` statement": ((3, 12), r"^\s*type\s+\w+\s*(\[.*\])?\s*="),
    "a type parameter": ((3, 12), r"^\s*(async\s+)?(def|class)\s+\w+\["),
    "a quote or backslash in an f-string's field": (
        (3, 12),
        r"""(?i)\b(?:r?f|fr)(['"])(?:(?!\1).)*\{[^{}]*(?:\1[^{}]*\1|\\)[^{}]*\}""",
    ),
    "a line break in an f-string's field": ((3, 12), r"""(?i)\b(?:r?f|fr)(['"])[^'"]*\{\s*$"""),
    "a default for a type parameter": ((3, 13), r"^\s*(def|class|type)\s+\w+\[[^\]]*="),
    "a template string": ((3, 14), r"""(?<![\w'"\\%])(r?t|tr)['"]"""),
}
_NOT_PYTHON = {
    "the file has an unresolved merge conflict": r"^(<{7}|={7}|>{7})(\s|$)",
    "a notebook's `%` or `!` command is not Python": r"^\s*(%%?|!)[A-Za-z]",
    "a Markdown fence is not Python": r"^\s*```",
    "`async` has been a keyword since Python 3.7": r"\basync\s*[=,)]|\.async\b",
}
_STRING_OR_COMMENT = r"""(['"])(?:\\.|(?!\1)[^\\])*\1|#.*"""
_TOO_DEEP = ("too many nested", "too many levels", "too complex")

_compiled: set[int] = set()
"""Hashes of the texts that compiled. In a model zoo, a third of all parses meet one again."""


def parse(document: Document) -> Script:
    """Parse a script that Python would also compile: `ast` alone lets a stray `return` pass."""
    text = document.text
    if "\0" in text:
        line = text.count("\n", 0, text.index("\0")) + 1
        raise SourceError("unreadable-file", "The file holds null bytes: it is not text", line)
    admit_code(text)
    if not document.notebook:
        return Script(document, _tree(document, _compile))
    for cell in document.notebook.cells:
        try:
            _tree(Document(document.path, cell.code), _compile_cell)
        except SourceError as error:
            line = cell.line + error.line - 1
            raise SourceError(error.cause, error.message, line, error.column) from None
    return Script(document, _tree(document, lambda tree, text: None))


def parse_quietly(code: str) -> ast.Module:
    """`ast.parse`, without its warnings about the user's code."""
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        return ast.parse(code)


def _tree(document: Document, verify: Callable[[ast.Module, str], None]) -> ast.Module:
    tree = None
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            tree = ast.parse(document.text)
            verify(tree, document.text)
    except SyntaxError as error:
        if tree is None:
            raise _diagnose(document, error) from None
        line = max(1, error.lineno or 1)  # Unlike the parser, the compiler counts columns in bytes.
        column = document.characters(line, max(1, error.offset or 1) - 1) + 1
        raise SourceError("syntax-error", f"Syntax error: {error.msg}", line, column) from None
    except (RecursionError, MemoryError):
        raise SourceError("too-complex", "The code is nested too deeply to parse") from None
    except ValueError as error:
        raise SourceError("syntax-error", f"Syntax error: {error}") from None
    return tree


def _compile(tree: ast.Module, text: str) -> None:
    if hash(text) in _compiled:
        return
    try:
        compile(tree, "<unknown>", "exec", dont_inherit=True)
    except RecursionError:  # From text, Python allows more depth.
        compile(text, "<unknown>", "exec", dont_inherit=True)
    _compiled.add(hash(text))


def _compile_cell(tree: ast.Module, text: str) -> None:
    """As IPython does: a statement at a time, and with `await` allowed."""
    for statement in tree.body:
        alone = ast.Module([statement], [])
        compile(alone, "<unknown>", "exec", ast.PyCF_ALLOW_TOP_LEVEL_AWAIT, dont_inherit=True)


def _diagnose(document: Document, error: SyntaxError) -> SourceError:
    line = max(1, min(error.lineno or 1, len(document.lines)))
    column = max(1, error.offset or 1)
    if any(words in error.msg for words in _TOO_DEEP):
        return SourceError("too-complex", f"The code is nested too deeply: {error.msg}", line)

    text = document.lines[line - 1][:500] if document.lines else ""
    code = re.sub(_STRING_OR_COMMENT, lambda match: (match[1] or "") * 2, text)
    for feature, (version, pattern) in _NEWER.items():
        if sys.version_info < version and re.search(pattern, text if "f-str" in feature else code):
            message = (
                f"The file has {feature}, which needs Python {version[0]}.{version[1]}, and porter "
                f"is running on {sys.version_info[0]}.{sys.version_info[1]}"
            )
            return SourceError("newer-syntax", message, line, column)
    for cause, pattern in _NOT_PYTHON.items():
        if re.search(pattern, code):
            return SourceError("syntax-error", f"Syntax error: {cause}", line, column)
    for feature, pattern in _PYTHON_2.items():
        if re.search(pattern, code):
            return SourceError("python-2", f"The file is Python 2: it has {feature}", line, column)
    return SourceError("syntax-error", f"Syntax error: {error.msg}", line, column)
