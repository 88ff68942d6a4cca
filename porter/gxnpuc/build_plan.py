"""The files that a build reads and writes, as gxnpuc finds them in a config."""

import os
from pathlib import Path

from porter.errors import PorterError
from porter.gxnpuc.config_yaml import YamlError, parse
from porter.gxnpuc.model import is_dimensions
from porter.gxnpuc.schema import core_named, quantizes
from porter.source.decoding import read
from porter.source.errors import SourceError, describe

_QUANTIZATION = ("IN_FEATS_FILE", "QUANT_FILE")


class BuildPlan:
    """Raises `PorterError` for what the rules let pass: another YAML file, or a silenced fault."""

    def __init__(self, config: Path) -> None:
        self.config = config
        try:
            self._values = values = parse(read(config).text).value
        except SourceError as error:
            raise self._refusal(error.message) from None
        except YamlError as error:
            raise self._refusal(f"it is not valid YAML: {error.reason}") from None
        if not isinstance(values, dict) or "CORENAME" not in values:
            raise self._refusal("it has no CORENAME; `porter gxnpuc init` writes a config")

        outputs, listed = values.get("OUTPUT_OPS"), values.get("INPUT_OPS")
        if not (isinstance(outputs, list) and outputs and all(isinstance(o, str) for o in outputs)):
            raise self._refusal("OUTPUT_OPS must be a list of names")
        self.outputs: list[str] = outputs
        inputs = listed.items() if isinstance(listed, dict) else ()
        self.inputs = {str(name): sizes for name, sizes in inputs if is_dimensions(sizes)}
        """Those that are well formed. The compiler refuses the rest."""

        self._taken = {os.path.realpath(config): config}
        self.model = self._file("PB_FILE" if values.get("PB_FILE") else "MODEL_FILE", config.parent)
        self.output = self._file("OUTPUT_FILE", Path())
        self.quantization: list[Path] = []
        """The file of sample inputs and the file of ranges, on a core that needs them."""
        if quantizes(core_named(values["CORENAME"])):
            self.quantization = [self._file(key, config.parent) for key in _QUANTIZATION]

    def _file(self, key: str, folder: Path) -> Path:
        if not (isinstance(name := self._values.get(key), str) and name and "\0" not in name):
            raise self._refusal(f"{key} must name a file")
        path = folder / name
        if (first := self._taken.setdefault(os.path.realpath(path), path)) is not path:
            raise self._refusal(f"{first} has two roles in it, so gxnpuc would overwrite it")
        return path

    def _refusal(self, reason: str) -> PorterError:
        return PorterError(f"Cannot build {self.config}: {reason}")


def make_folder_for(file: Path) -> None:
    try:
        file.parent.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise PorterError(f"Cannot make a folder for {file}: {describe(error)}") from None
