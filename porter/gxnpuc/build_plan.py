"""The files that a build reads and writes, as gxnpuc finds them in a config."""

from __future__ import annotations

import os
from pathlib import Path
from typing import Any, NamedTuple

from porter.errors import PorterError
from porter.gxnpuc.config_yaml import YamlError, parse
from porter.gxnpuc.schema import core_named, quantizes
from porter.source.decoding import read
from porter.source.errors import SourceError, describe


class Quantization(NamedTuple):
    samples: Path
    ranges: Path


class BuildPlan(NamedTuple):
    config: Path
    model: Path
    output: Path
    inputs: dict[str, list[int]]
    outputs: list[str]
    quantization: Quantization | None


def read_plan(config: Path) -> BuildPlan:
    """Raises `PorterError` for what the rules let pass: another YAML file, or a silenced fault."""
    try:
        values = parse(read(config).text).value
        if not isinstance(values, dict) or "CORENAME" not in values:
            raise ValueError("it has no CORENAME; `porter gxnpuc init` writes a config")
        return _plan(config, values)
    except SourceError as error:
        reason = error.message
    except YamlError as error:
        reason = f"it is not valid YAML: {error.reason}"
    except ValueError as error:
        reason = str(error)
    raise PorterError(f"Cannot build {config}: {reason}")


def make_folder_for(file: Path) -> None:
    try:
        file.parent.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise PorterError(f"Cannot make a folder for {file}: {describe(error)}") from None


def _plan(config: Path, values: dict[Any, Any]) -> BuildPlan:
    def file(key: str, folder: Path = config.parent) -> Path:
        if not (isinstance(name := values.get(key), str) and name and "\0" not in name):
            raise ValueError(f"{key} must name a file")
        return folder / name

    outputs = values.get("OUTPUT_OPS")
    if not (isinstance(outputs, list) and outputs and all(isinstance(o, str) for o in outputs)):
        raise ValueError("OUTPUT_OPS must be a list of names")
    model = file("PB_FILE" if values.get("PB_FILE") else "MODEL_FILE")
    output = file("OUTPUT_FILE", Path())
    quantization = None
    if quantizes(core_named(values["CORENAME"])):
        quantization = Quantization(file("IN_FEATS_FILE"), file("QUANT_FILE"))
    files = [config, model, output, *(quantization or ())]
    places = [os.path.realpath(path) for path in files]
    for path, place in zip(files, places, strict=True):
        if places.count(place) > 1:
            raise ValueError(f"{path} has two roles in it, so gxnpuc would overwrite it")
    return BuildPlan(config, model, output, _inputs(values.get("INPUT_OPS")), outputs, quantization)


def _inputs(listed: object) -> dict[str, list[int]]:
    """Those that are well formed. The compiler refuses the rest."""
    return {
        str(name): sizes
        for name, sizes in (listed.items() if isinstance(listed, dict) else ())
        if isinstance(sizes, list) and all(type(size) is int and size > 0 for size in sizes)
    }
