"""Telling a gxnpuc config from other YAML. It works on the text, since that may not parse."""

import re
from functools import lru_cache

from porter.gxnpuc.schema import core_named, keys

_TELLING = ("CORENAME", "INPUT_OPS", "OUTPUT_OPS", "PB_FILE", "NPU_UNIT", "FP16_OUT_OPS")
_LOOKED_AT = 1 << 20
_COMMENT = r"(?<!\S)#[^\r\n]*"
_TEMPLATE = r"""(?x)
    \{\{ | \{% | <%                             # Jinja, Helm, ERB
  | \$[{(A-Za-z_] | @[A-Z_]+@                   # The shell, make, CMake
  | %(?:\(\w+\))?[sd]\b                         # Python's `%`
  | (?<!OPS):[ ]+\S{0,200}\{\w+\}               # and `format`
  | <\w[\w -]{0,80}>                            # A blank to fill in
"""
_PAIR = r"""["']?([\w-]+)["']?[^\S\r\n]*[:\uff1a][^\S\r\n]*["']?(\w*)"""
_INNER_MAPPING = r"(?<!^)\{[^{}]*\}"


@lru_cache(maxsize=1)
def looks_like_config(text: str) -> bool:
    text = text[:_LOOKED_AT]
    upper = text.upper()
    if not any(key in upper for key in _TELLING):
        return False
    code = re.sub(_COMMENT, "", text)
    documents = [part for part in re.split(r"(?m)^(?:---|\.\.\.|%.*)(?!\S)", code) if part.strip()]
    if len(documents) != 1:
        return False
    return _are_settings(_top_level(documents[0])) and not re.search(_TEMPLATE, code)


def _are_settings(pairs: list[tuple[str, str]]) -> bool:
    """Other tools have a CORENAME or a PB_FILE too, so one such key needs more to go with it."""
    known = {name.upper(): value for name, value in pairs if name.upper() in keys(None)}
    exact = {name for name, _ in pairs} & known.keys()
    if core_named(known.get("CORENAME")):
        return bool(exact) or len(known) > 1
    telling = known.keys() & _TELLING
    is_mostly_known = 2 * len(known) > len(dict(pairs))
    if not telling & exact:
        return "CORENAME" in known and len(telling) > 1
    return len(telling) > 1 or (len(exact) > 1 and is_mostly_known)


def _top_level(code: str) -> list[tuple[str, str]]:
    """Each key of the outermost mapping, with the first word of its value."""
    if code.lstrip().startswith("{"):
        return re.findall(rf"[{{,]\s*{_PAIR}", re.sub(_INNER_MAPPING, "", code.strip()))
    lines = [line for line in re.split(r"[\r\n]", code) if line.strip()]
    margins = {"", lines[0].removesuffix(lines[0].lstrip())}
    matches = (re.match(rf"(\s*){_PAIR}", line) for line in lines)
    return [(match[2], match[3]) for match in matches if match and match[1] in margins]
