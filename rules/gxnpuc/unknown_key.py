from collections.abc import Iterator

from porter.gxnpuc.config import Config
from porter.gxnpuc.schema import keys
from porter.gxnpuc.words import hint, known_key
from porter.lint.rule import Diagnostic
from porter.rules.gxnpuc import _examples
from porter.rules.gxnpuc._rule import ConfigRule


class UnknownKey(ConfigRule):
    """A config has a key that no core reads.

    A key that only holds an anchor for others to use is accepted.
    """

    code = "GX005"
    name = "unknown-key"
    why = "gxnpuc passes over the key without a word, and compiles with the default."
    bad = (_examples.config(new="COMPRES: true\n"),)
    good = (
        _examples.config(new="COMPRESS: true\n"),
        _examples.config("INPUT_OPS:", "image: &image [1, 784]\nINPUT_OPS:"),
    )

    def examine(self, config: Config) -> Iterator[Diagnostic]:
        for key, entry in config.root.by_key.items():
            holds_anchor = config.source(entry.item).startswith("&")
            if not (known_key(key) or holds_anchor or entry in config.unindented):
                remedy = hint(key, keys(config.core), "remove it, or make it a comment")
                message = f"gxnpuc has no key {config.quote(entry.key)}{remedy}"
                yield config.report(entry.key, message)
