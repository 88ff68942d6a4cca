"""Shell code that removes a variable which the runtime needs."""

from __future__ import annotations

import re


def emptying(name: str, code: str) -> str:
    """`unset NAME` also exports it empty, so that what handles assignments handles this too."""
    start = r"(?m)((?:^|[;&|(]|\b(?:then|else|do)[ \t])[ \t]*)"
    unset = rf"(unset(?: +[\w-]+)*? +{name}(?: +\w+)*)(?= *(?:$|[;&|)#]))"
    return re.sub(start + unset, rf"\1{{ \2; export {name}=; }}", code)
