import os
from collections.abc import Iterator

from porter.gxnpuc.config import Config, Setting
from porter.lint.registry import suggestion
from porter.lint.rule import Diagnostic, Severity
from porter.rules.gxnpuc import _examples
from porter.rules.gxnpuc._rule import ConfigRule
from porter.source.discovery import names_in


class MissingFile(ConfigRule):
    """A file that a config names is not there yet, so the checks that need it are skipped.

    Graphs are built, and are often kept out of a repository, so this is a note: it is no finding,
    and fails nothing even under `--strict`. Only samples that are missing beside a graph that is
    there get a warning.
    """

    code = "GX020"
    name = "missing-file"
    severity = "note"
    why = "Names, dimensions and ops cannot be compared with a graph that is not there."
    bad = (_examples.config(),)
    good = (_examples.with_graph(),)

    def examine(self, config: Config) -> Iterator[Diagnostic]:
        model = config.model_setting
        quantization, samples = map(config.settings.get, ("QUANT_FILE", "IN_FEATS_FILE"))
        if model and (absence := _absence(config, model)):
            yield config.report(model.item, f"Skipped the checks against the graph: {absence}")
        if quantization and (absence := _absence(config, quantization)):
            yield config.report(quantization.item, f"`gxnpuc -q` writes QUANT_FILE: {absence}")
        if samples and (absence := _absence(config, samples)):
            is_done_with = config.core == "AQUILA" and not _absence(config, quantization)
            severity: Severity = "warning" if config.model and not is_done_with else "note"
            message = f"Write sample inputs to IN_FEATS_FILE, one on each line: {absence}"
            yield config.report(samples.item, message, severity=severity)


def _absence(config: Config, setting: Setting | None) -> str | None:
    path = config.file(setting)
    if setting is None or path is None or os.path.exists(path):
        return None
    others = names_in(path.parent) if os.path.isdir(path.parent) else []
    alike = [name for name in others if name.lower().endswith(path.suffix.lower())]
    hint = suggestion(path.name, set(alike) - {config.document.path.name})
    return f"{config.quote(setting.item)} is not there yet{hint}"
