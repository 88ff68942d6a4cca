"""The Python in a cell that IPython would run.

What is IPython's own is masked with Python of the same length. So a position means the same in the
cell and in its masked text, and an edit worked out on one can be made in the other.
"""

import re

from porter.source.parsing import parse_quietly

_END = r"(?:\r\n|\r|\n)"
_HEAD = re.compile(rf"(?:[ \t]*(?:#[^\r\n]*)?{_END})*")
_CELL_MAGIC = re.compile(r"[ \t]*%%(\w*)[^\r\n]*")
_RUN_IN_PLACE = ("time", "capture", "prun", "debug")
"""The cell magics whose body runs once, among the notebook's own variables."""
_CELL_OPTION = re.compile(r"(?m)^#(?: ?@title\b|\|)[^\r\n]*")
"""Comments that Colab, Quarto and nbdev need at the top of their cell."""

_PROMPT = re.compile(r"(?<![^\r\n])(?:>>>|\.\.\.)(?: |(?![^\r\n]))")

_MARGIN = re.compile(r"[ \t\f]*")
_COMMAND = re.compile(rf"[%!?,;/](?:\\{_END}(?=[ \t\f]*\S)|[^\r\n])*")
_ASSIGNED = re.compile(r"[ \t]*(?=%\w|!)")
_TIMED = re.compile(r"%time[ \t]+")
_WITHOUT_PERCENT = re.compile(
    r"(?:pip|conda|mamba|uv|cd|ls|ll|pwd|cat|cp|mv|rm|mkdir|rmdir|env|run|load_ext|reload_ext"
    r"|autoreload|aimport|matplotlib|pylab|gui|time|timeit|prun|tensorboard|tensorflow_version"
    r"|history|micromamba|pushd|popd|less|more|man|sx|system|set_env|config|alias|load|pycat|store"
    r"|save|reset|reset_selective|xdel|who|whos|who_ls|pdb|xmode|precision|autosave|unload_ext"
    r"|pinfo|pinfo2|pdoc|pdef|psource)[ \t]"
)
_TOKEN = re.compile(
    r"""(?P<long>\"\"\"|\'\'\')[^\\]*?(?:\\.[^\\]*?)*?(?:(?P=long)|\Z)"""
    r"""|(?P<short>["'])[^\\\r\n]*?(?:\\(?:\r\n|.)[^\\\r\n]*?)*?(?:(?P=short)|(?=[\r\n])|\Z)"""
    rf"|#[^\r\n]*|\\?{_END}|[=!<>]=|[()\[\]{{}}=]|\?(?=[ \t]*(?:[\r\n]|\Z))",
    re.DOTALL,
)


def masked(source: str) -> str | None:
    """`source` as Python, or None if a cell magic hands it to something else."""
    start = _past(_HEAD, source, 0)
    head = _CELL_OPTION.sub(lambda match: _blank(match[0]), source[:start])
    while magic := _CELL_MAGIC.match(source, start):
        if magic[1] not in _RUN_IN_PLACE:
            return None
        start = _past(_HEAD, source, magic.end())
        head += _blank(magic[0]) + source[magic.end() : start]
    body = source[start:]
    line = body.strip()
    if _WITHOUT_PERCENT.match(line) and not re.search(_END, line) and not _parses(line):
        return head + body.replace(line, _opaque(line))
    if indent := margin(source):  # After a form feed, Python counts indentation afresh.
        body = re.sub(rf"(?<![^\r\n]){indent}", "\f" * len(indent), body)
    elif body.startswith(">>> "):
        body = _PROMPT.sub(lambda prompt: "\f" * len(prompt[0]), body)
    return head + _mask_commands(body)


def margin(source: str) -> str:
    """The indentation that IPython takes off a whole cell."""
    start = _past(_HEAD, source, 0)
    while magic := _CELL_MAGIC.match(source, start):
        start = _past(_HEAD, source, magic.end())
    return source[start : _past(_MARGIN, source, start)]


def _mask_commands(code: str) -> str:
    parts: list[str] = []
    done = 0
    while done < len(code):
        start = _past(_MARGIN, code, done)
        end, mask = _logical_line(code, start)
        parts += code[done:start], mask
        done = end
    return "".join(parts)


def _logical_line(code: str, start: int) -> tuple[int, str]:
    """Where the statement or command at `start` ends, and its masked text."""
    if command := _COMMAND.match(code, start):
        timed = _timed("___ =", command[0])
        return command.end(), timed or _opaque(command[0])
    depth = 0
    for token in _TOKEN.finditer(code, start):
        text, end = token[0], token.end()
        if text in "([{":
            depth += 1
        elif text in ")]}":
            depth -= 1
        elif depth > 0:
            continue
        elif text[0] in "\r\n":
            return end, code[start:end]
        elif text == "?":
            return end, _opaque(code[start:end])
        elif text == "=" and (space := _ASSIGNED.match(code, end)):
            end = _past(_COMMAND, code, space.end())
            target, value = code[start : space.end()], code[space.end() : end]
            return end, target + (_timed("", value) or _opaque(value, "__"))
    return len(code), code[start:]


def _timed(prefix: str, command: str) -> str | None:
    """`%time f()` as one statement, so that nothing is inserted between the magic and its code."""
    magic = _TIMED.match(command)
    mask = magic and prefix.ljust(magic.end()) + command[magic.end() :]
    return mask if mask and _parses(mask.lstrip()) else None


def _opaque(command: str, value: str = "0") -> str:
    """An expression that does nothing, on as many lines as `command`."""
    blank = _blank(command)
    if "\n" in blank or "\r" in blank:
        return f"({value[0]}{blank[2:-1]})"
    return (value + blank)[: len(blank)]


def _blank(text: str) -> str:
    return re.sub(r"[^\r\n]", " ", text)


def _past(pattern: re.Pattern[str], text: str, start: int) -> int:
    match = pattern.match(text, start)
    return match.end() if match else start


def _parses(code: str) -> bool:
    try:
        parse_quietly(code)
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        return False
    return True
