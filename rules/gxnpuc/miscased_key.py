from collections import Counter
from collections.abc import Iterator

from porter.gxnpuc.config import Config
from porter.gxnpuc.words import known_key
from porter.lint.rule import Diagnostic
from porter.rules.gxnpuc import _examples
from porter.rules.gxnpuc._rule import ConfigRule


class MiscasedKey(ConfigRule):
    """A key is not written in capitals and underscores, so gxnpuc does not see it."""

    code = "GX006"
    name = "miscased-key"
    why = "The setting has no effect: `compress: true` leaves the model four times as large."
    fix_safety = (
        "Safe: the setting takes the effect that was asked for. There is no fix if the config has "
        "the key twice."
    )
    bad = (
        _examples.config(new="compress: true\n"),
        _examples.config("CORENAME", "CoreName"),
        _examples.config(new="COMPRESS: false\ncompress: true\n"),
    )
    good = (_examples.config(new="COMPRESS: true\n"),)

    def examine(self, config: Config) -> Iterator[Diagnostic]:
        entries = dict.fromkeys((*config.root.entries, *config.root.by_key.values()))
        meant = Counter(known_key(entry.key.value) for entry in entries)
        for key in (entry.key for entry in entries):
            if (name := known_key(key.value)) and name != key.value:
                is_alone = meant[name] == 1
                remedy = f"write {name}" if is_alone else f"keep one {name}, in capitals"
                fix = config.renamed(key, name) if is_alone else None
                yield config.report(key, f"gxnpuc does not read {config.quote(key)}; {remedy}", fix)
