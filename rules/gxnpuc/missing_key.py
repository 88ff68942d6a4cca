from collections.abc import Iterator

from porter.gxnpuc.config import Config
from porter.gxnpuc.schema import keys
from porter.lint.rule import Diagnostic
from porter.rules.gxnpuc import _examples
from porter.rules.gxnpuc._rule import ConfigRule


class MissingKey(ConfigRule):
    """A config lacks a key that its core requires."""

    code = "GX004"
    name = "missing-key"
    why = "gxnpuc stops, often with a message that names another fault."
    bad = (
        _examples.config("OUTPUT_FILE: model.h\n", ""),
        _examples.config("MODEL_FILE: model.pb\n", ""),
        _examples.config("GRUS", "APUS"),
    )
    good = (_examples.config(), _examples.config("MODEL_FILE", "PB_FILE"))

    def examine(self, config: Config) -> Iterator[Diagnostic]:
        if not config.root.by_key:
            return
        first = config.entries.get("CORENAME") or next(iter(config.root.by_key.values()))
        if config.model_setting is None:
            key = config.model_keys[-1]
            other = next((k for k in ("MODEL_FILE", "PB_FILE") if k in config.entries), None)
            example = "model.pt" if config.is_pytorch else "model.pb"
            remedy = f"rename {other}, which is not read" if other else f"add `{key}: {example}`"
            yield config.report(first.key, f"{key} is missing; {remedy}")
        for name, row in keys(config.core).items():
            if row.required and name not in config.entries and config.applies(row):
                if name == "OUTPUT_OPS" and config.is_pytorch:
                    continue
                needer = row.needs or ("gxnpuc" if keys(None)[name].required else config.core)
                message = f"{name} is missing, and {needer} needs it; add `{name}: {row.required}`"
                yield config.report(config.entries.get(row.needs, first).key, message)
