import re
from collections.abc import Iterator

from porter.gxnpuc.config import Config
from porter.gxnpuc.config_yaml import YamlValue
from porter.gxnpuc.words import known_key, whole_number
from porter.lint.rule import Diagnostic
from porter.rules.gxnpuc import _examples
from porter.rules.gxnpuc._rule import ConfigRule

_SEVERAL = r"[(\[\uff08\u3010]?\s*\d{1,9}(\s*[\s,x*\uff0c\u3001]\s*\d{1,9})+,?\s*[)\]\uff09\u3011]?"
_OPEN = (None, "None", "none", "?", -1)


class BadDimension(ConfigRule):
    """An input's dimensions are not a list of positive whole numbers.

    The NPU has no open dimension, so a batch size of `None` or `-1` must become a number.
    """

    code = "GX011"
    name = "bad-dimension"
    why = "gxnpuc stops with a TypeError, or blames broadcasting."
    fix_safety = (
        "Safe where the numbers are there and only their spelling is wrong. Writing 1 for an open "
        "batch size is unsafe, since the model may be meant to take more."
    )
    bad = tuple(
        _examples.config("[1, 784]", written)
        for written in ("[None, 784]", "[1, 0]", '[1.0, "784"]', "(1, 784)", "[1 784]", "[]")
    )

    def examine(self, config: Config) -> Iterator[Diagnostic]:
        inputs = config.settings.get("INPUT_OPS")
        for entry in inputs.item.by_key.values() if inputs else ():
            name, item = config.quote(entry.key), entry.item
            if known_key(entry.key.value) == entry.key.value:
                yield config.report(entry.key, f"{name} is read as an input; remove its indent")
                continue
            if not item.items:
                sizes = _several(item.value)
                meant = f"`[{sizes}]`" if sizes else "them all, as in `[1, 784]`"
                message = f"{name} has no list of dimensions; write {meant}"
                fix = config.rewritten(item, f"[{sizes}]") if sizes else None
                yield config.report(item if config.source(item) else entry.key, message, fix)
            is_bracketed = config.source(item).endswith("]")
            for axis, size in enumerate(item.items):
                if type(size.value) is not int or size.value < 1:
                    several = _several(size.value) if is_bracketed else ""
                    meant = whole_number(size.value) or several
                    yield _bad_size(config, name, size, meant, is_batch=axis == 0)


def _several(value: object) -> str:
    """The numbers in text such as `(1, 784)` or `1x784`, as a list would hold them."""
    is_several = isinstance(value, str) and re.fullmatch(_SEVERAL, value)
    return ", ".join(str(int(n)) for n in re.findall(r"\d+", str(value))) if is_several else ""


def _bad_size(config: Config, name: str, size: YamlValue, meant: str, is_batch: bool) -> Diagnostic:
    start = f"{name} cannot have a dimension of {config.quote(size)}; write"
    if meant and not meant.startswith(("0", "-")):
        return config.report(size, f"{start} `{meant}`", config.rewritten(size, meant))
    if is_batch and size.value in _OPEN:
        fix = config.rewritten(size, "1", safe=False)
        return config.report(size, f"{start} the batch size, which is usually 1", fix)
    return config.report(size, f"{start} a whole number of at least 1")
