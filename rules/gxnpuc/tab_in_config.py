from collections.abc import Iterator

from porter.gxnpuc.config import Config
from porter.lint.rule import Diagnostic
from porter.rules.gxnpuc import _examples
from porter.rules.gxnpuc._rule import ConfigRule


class TabInConfig(ConfigRule):
    """A config has a tab outside its comments and quotes.

    Even one before a comment, or at the end of a line, is refused.
    """

    code = "GX002"
    name = "tab-in-config"
    why = "gxnpuc stops with a ScannerError."
    fix_safety = "Safe: it writes spaces, and is offered only if the config then parses."
    bad = (_examples.config("    input_x", "\tinput_x"), _examples.config("  # The", "\t# The"))
    good = (_examples.config("The chip", "The\tchip"), _examples.config(new='MODEL_INFO: "a\tb"\n'))

    def examine(self, config: Config) -> Iterator[Diagnostic]:
        for repair in config.repairs:
            if "\t" in config.document.text[repair.start : repair.end]:
                yield config.repaired(repair, "YAML does not allow a tab here; write spaces")
