"""The import contracts in pyproject.toml catch what they are there to catch."""

import shutil
import sysconfig
from pathlib import Path

import pytest

from tests.setup.support import ROOT

LINT_IMPORTS = Path(sysconfig.get_path("scripts")) / "lint-imports"


@pytest.fixture(autouse=True)
def installed_layout(tmp_path):
    shutil.copytree(ROOT / "porter", tmp_path / "porter")
    shutil.copytree(ROOT / "rules", tmp_path / "porter" / "rules", dirs_exist_ok=True)
    shutil.copy(ROOT / "pyproject.toml", tmp_path)


@pytest.mark.parametrize(
    ("package", "imported", "contract"),
    [
        ("analysis", "porter.lint", "Scripts flow one way"),
        ("rules", "porter.cli", "Scripts flow one way"),
        ("dumps", "porter.compare", "Tensors flow one way"),
        ("rules", "porter.dumps", "The script half does not import the tensor half"),
        ("verify", "porter.source", "The tensor half does not import the script half"),
        ("runtime", "porter.errors", "imports nothing of porter"),
        ("runtime", "porter", "imports nothing of porter"),
        ("rules", "libcst", "Only rewrite imports libcst"),
        ("compare", "tensorflow", "Only the runtime imports a framework"),
    ],
)
def test_a_stray_import_breaks_its_contract(package, imported, contract, shell, tmp_path):
    (tmp_path / "porter" / package / "stray.py").write_text(f"import {imported}\n")
    output = shell.run(LINT_IMPORTS, "--no-cache", cwd=tmp_path, status=1)
    assert f"{contract} BROKEN" in output
    assert f"porter.{package}.stray -> {imported}" in output


def test_a_circle_is_found_even_inside_a_function(shell, tmp_path):
    with (tmp_path / "porter" / "source" / "document.py").open("a") as file:
        file.write("def stray():\n    import porter.source.decoding\n")
    output = shell.run(LINT_IMPORTS, "--no-cache", cwd=tmp_path, status=1)
    assert "No import circles BROKEN" in output
