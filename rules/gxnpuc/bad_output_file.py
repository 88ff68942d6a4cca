import os
from collections.abc import Iterator
from pathlib import Path

from porter.gxnpuc.config import Config
from porter.lint.rule import Diagnostic
from porter.rules.gxnpuc import _examples
from porter.rules.gxnpuc._rule import ConfigRule


class BadOutputFile(ConfigRule):
    """OUTPUT_FILE is a folder or the model itself, or lies in a folder that is not there.

    gxnpuc takes the path from its working folder. porter tries both its own and the config's, and
    only warns of a missing folder, which a build may make.
    """

    code = "GX015"
    name = "bad-output-file"
    why = "gxnpuc compiles the whole model, and then fails to save it or writes over the graph."
    bad = (_examples.config("model.h", "no/such/model.h"), _examples.config("model.h", "model.pb"))
    good = (_examples.config(), {**_examples.config("model.h", "out/model.h"), "out/notes": ""})

    def examine(self, config: Config) -> Iterator[Diagnostic]:
        setting = config.settings.get("OUTPUT_FILE")
        if setting is None or (beside := config.file(setting)) is None:
            return
        item, paths = setting.item, (beside, Path(setting.item.value))
        if beside == config.file(config.model_setting):
            yield config.report(item, "OUTPUT_FILE is the model itself; choose another name")
        elif item.value.endswith("/") or os.path.isdir(beside):
            yield config.report(item, "OUTPUT_FILE is a folder; add the name of a file")
        elif not any(os.path.isdir(path.parent) for path in paths):
            message = (
                f"There is no folder `{paths[1].parent}`, and gxnpuc makes none; make it first"
            )
            yield config.report(item, message, severity="warning")
