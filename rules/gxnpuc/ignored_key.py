from collections.abc import Iterator

from porter.gxnpuc.config import Config
from porter.gxnpuc.schema import cores, keys
from porter.gxnpuc.words import listed
from porter.lint.rule import Diagnostic
from porter.rules.gxnpuc import _examples
from porter.rules.gxnpuc._rule import ConfigRule


class IgnoredKey(ConfigRule):
    """A key has no effect: it is for other cores, or PB_FILE overrides it."""

    code = "GX008"
    name = "ignored-key"
    severity = "warning"
    why = "gxnpuc compiles as if the setting were not there, and says nothing."
    bad = (
        _examples.config(new="QUANT_METHOD: kld\n"),
        _examples.config(new="PB_FILE: old.pb\n"),
    )
    good = (_examples.config(new="FUSE_BN: true\n"),)

    def examine(self, config: Config) -> Iterator[Diagnostic]:
        model = config.model_setting
        for name, entry in config.entries.items():
            if name in ("MODEL_FILE", "PB_FILE"):
                if model and name != model.name:
                    message = f"gxnpuc reads {model.name} and ignores {name}; keep one"
                    yield config.report(entry.key, message)
            elif name not in keys(config.core):
                readers = listed([core for core in cores() if name in keys(core)])
                message = f"{config.core} ignores {name}, which is for {readers}; remove it"
                yield config.report(entry.key, message)
