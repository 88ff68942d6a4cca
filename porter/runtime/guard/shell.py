"""Changes shell code so that the paths which the shell itself opens lead into the mirror.

`> $LOG` becomes `> "$(porter-path write $LOG)"`. No line moves, and quoted text, comments,
here-documents and command substitutions stay as they are.
"""

from __future__ import annotations

import os
import re
import shlex
from typing import Match

from ..shell_variables import emptying
from .mirror import Mirror
from .program_shims import LOCATOR, PROGRAMS, search_paths

_SHELLS = ("sh", "bash", "dash", "ksh", "zsh")
_SUFFIXES = (".sh", ".bash", ".slurm", ".sbatch")


def _word_pattern(depth: int) -> str:
    """One word, in which substitutions may be nested this deep."""
    inner = _word_pattern(depth - 1) if depth else "(?!)"
    command = rf"\$\((?:{inner}|[\s;&|<>]|\((?:[^()]|\([^()]*\))*\))*\)|`(?:\\.|[^`\\])*`"
    expansion = rf"\\.|{command}|\$\{{(?:[^{{}}]|\{{[^{{}}]*\}})*\}}|\$(?![({{])"
    quoted = rf"""\$'(?:\\.|[^'\\])*'|'[^']*'|"(?:{expansion}|[^"\\`$])*\""""
    part = rf"""{quoted}|{expansion}|[^\s;&|<>()'"\\`$]"""
    return rf"(?:{part})+(?![^\s;&|<>()])"


_WORD = _word_pattern(2)
_GAP = r"(?:[ \t]|\\\n)"
_TOKEN = rf"""(?xs)
    \#[^\n]* | \(\(.*?\)\) | <<< | \\\n
  | <<-?\ *["'\\]?(?P<end>[\w-]+)["']?(?P<rest>[^\n]*)\n(?:.*?\n)??\t*(?P=end)(?![^\n])
  | (?: (?P<write> >[>|&]?{_GAP}* )
      | (?P<enter> (?:cd|pushd){_GAP}+(?:-[LP-]\ +)? )
      | (?P<read> <{_GAP}* | (?:\[\[?|test)\ +(?:!\ +)?-[defs]\ + | (?:source|\.)\ +(?=[^\s*]*/) )
    )? (?!\\\n|\#) (?P<word>{_WORD})
  | (?=[^\s;&|<>()])  # A word that is not understood: leave its line alone, or else all the rest.
    (?: (?:[^\n'"`\\]|'[^'\n]*'|"[^"\n\\]*")+(?=\n) | .* )
"""
_SCRIPT = r'["~/$](?:[^=*?{@]|\{\w+\})*\.(?:py|sh)"?'
"""A word that may be the absolute path of a script, which the run may have copied there."""


def guarded_code(mirror: Mirror, code: str) -> str:
    programs = search_paths(mirror)["PATH"]
    code = emptying("PYTHONPATH", code)

    def change(token: Match[str]) -> str:
        word = token["word"]
        if token["end"]:
            head, tail = token.span("rest")
            rest = guarded_code(mirror, token["rest"])
            return code[token.start() : head] + rest + code[tail : token.end()]
        if not word or re.fullmatch(r"\d+|-.*|/dev/\w+", word):
            return token[0]
        use = next(filter(token.group, ("write", "enter", "read")), None)
        if use or re.fullmatch(_SCRIPT, word):
            locator = shlex.quote(f"{programs}/{LOCATOR}")
            return f'{token[use] if use else ""}"$({locator} {use or "read"} {word})"'
        return guarded_word(mirror, word, quoted=True)

    return re.sub(_TOKEN, change, code)


def guarded_word(mirror: Mirror, word: str, quoted: bool = False) -> str:
    """Neither `/bin/rm` nor `PYTHONPATH=.` may lose the guard."""
    quote = shlex.quote if quoted else str
    first = search_paths(mirror)
    name, equals, value = word.partition("=")
    if equals and name in first:
        is_empty = name == "PYTHONPATH" and not value  # An empty entry is the working folder.
        return f"{name}={quote(first[name])}{'' if is_empty else ':'}{value}"
    folder, _, name = word.rpartition("/")
    if folder in ("/bin", "/usr/bin") and name in PROGRAMS and not is_shell(name):
        return quote(f"{first['PATH']}/{name}")
    return word


def is_shell(program: str) -> bool:
    return os.path.basename(program) in _SHELLS


def is_script(path: str) -> bool:
    if not os.path.isfile(path) or not os.access(path, os.R_OK):
        return False
    if os.path.splitext(path)[1]:
        return path.endswith(_SUFFIXES)
    with open(path, "rb") as file:
        line = os.fsdecode(file.readline(80))
    return line.startswith("#!") and any(map(is_shell, line.split()))
