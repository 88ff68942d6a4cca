from collections.abc import Iterator

from porter.gxnpuc.config import Config
from porter.gxnpuc.config_yaml import YamlTooLarge
from porter.lint.rule import Diagnostic
from porter.rules.gxnpuc import _examples
from porter.rules.gxnpuc._rule import ConfigRule


class InvalidYaml(ConfigRule):
    """A config is not valid YAML, or is larger or deeper than any real one.

    A full-width colon or space, and a colon with no space after it, are read as they were meant, so
    the rest of the config is still checked.
    """

    code = "GX001"
    name = "invalid-yaml"
    why = "gxnpuc stops with a traceback from its YAML parser."
    fix_safety = "Safe: it writes the plain colon or space that was meant."
    bad = (
        _examples.config("[result]", "[result"),
        _examples.config("OUTPUT_FILE: ", "OUTPUT_FILE\uff1a"),
        _examples.config("OUTPUT_FILE: ", "OUTPUT_FILE:"),
        _examples.config(new="---\n"),
        _examples.config(new="INPUT_DATA: &data {input_x: *data}\n"),
    )
    good = (_examples.config(), _examples.config("CORENAME", "---\nCORENAME"))

    def examine(self, config: Config) -> Iterator[Diagnostic]:
        for repair in config.repairs:
            written = config.document.text[repair.start : repair.end].strip(" ")
            if written == ":":
                yield config.repaired(repair, "A key's colon needs a space after it; add one")
            elif "\t" not in written:
                meant = "`: `" if ":" in repair.replacement else "a plain space"
                message = f"YAML reads U+{ord(written[0]):04X} as part of a word; write {meant}"
                yield config.repaired(repair, message)
        if error := config.error:
            if isinstance(error, YamlTooLarge):
                message = f"The config was not read: {error.reason}; write its settings out plainly"
            else:
                message = f"Invalid YAML: {error.reason}; {_remedy(error.reason)}"
            yield Diagnostic(config.place(error.offset, error.offset), message)


def _remedy(reason: str) -> str:
    remedies = {
        "flow": "close the bracket",
        "double-quoted": "close the quote, and use `/` in paths",
        "quoted": "close the quote",
        "document": "remove the `---`",
        "block": "line this up with the keys above it",
        "mapping values": "check the indentation, and quote a value that holds `: `",
        "simple key": "write `KEY: value`, or start a comment with `#`",
    }
    found = (remedy for words, remedy in remedies.items() if words in reason)
    return next(found, "write a plain value, or put it in quotes")
