"""porter works when installed outside the checkout, with only the dependencies it declares."""

import json
import re
import shutil
import sys
import zipfile

import pytest

from tests.setup.support import UNSEEDED_SCRIPT

LOCATE = "import porter, os; print(os.path.dirname(porter.__file__))"


@pytest.fixture(scope="module")
def wheel(shell, snapshot, tmp_path_factory):
    """The wheel, built from the sdist, so that a file missing from either is noticed."""
    dist = tmp_path_factory.mktemp("dist")
    shell.run(sys.executable, "-m", "build", "--no-isolation", "--outdir", dist, snapshot, cwd=dist)
    assert len(list(dist.glob("npu_porter-*.tar.gz"))) == 1
    [path] = dist.glob("npu_porter-*-py3-none-any.whl")
    return path


@pytest.fixture(scope="module", params=["wheel", "git-url"])
def scripts(request, shell, snapshot, tmp_path_factory):
    """The `bin` folder of a new environment that porter was installed into."""
    by_url = request.param == "git-url"
    source = f"git+{snapshot.as_uri()}" if by_url else request.getfixturevalue("wheel")
    folder = tmp_path_factory.mktemp("installed")
    shell.run(sys.executable, "-m", "venv", folder, cwd=folder)
    shell.run(folder / "bin" / "python", "-m", "pip", "install", source, cwd=folder)
    return folder / "bin"


def files_under(folder):
    return {path.relative_to(folder).as_posix() for path in folder.rglob("*") if path.is_file()}


def test_wheel_holds_the_package_and_the_rules_and_nothing_else(wheel, snapshot):
    with zipfile.ZipFile(wheel) as archive:
        shipped = {name for name in archive.namelist() if ".dist-info/" not in name}
    package = {f"porter/{name}" for name in files_under(snapshot / "porter")}
    rules = {f"porter/rules/{name}" for name in files_under(snapshot / "rules")}

    assert not package & rules, "rules/ would overwrite a file of porter/rules/"
    assert shipped == package | rules
    assert {"porter/py.typed", "porter/runtime/__init__.py"} <= shipped
    assert any(name.endswith(".yaml") for name in shipped)


def test_every_rule_is_found(scripts, shell, snapshot, tmp_path):
    modules = [path for path in snapshot.glob("rules/*/*.py") if not path.name.startswith("_")]
    listing = shell.run(scripts / "porter", "explain", cwd=tmp_path)
    codes = set(re.findall(r"^ *([A-Z]+\d+) ", listing, re.MULTILINE))
    assert len(codes) == len(modules) > 0


def test_no_top_level_rules(scripts, shell, tmp_path):
    assert shell.run(scripts / "python", "-c", LOCATE, cwd=tmp_path).startswith(str(scripts.parent))
    output = shell.run(scripts / "python", "-c", "import rules", cwd=tmp_path, status=1)
    assert "No module named 'rules'" in output


def test_fixes_a_script(scripts, shell, tmp_path):
    shutil.copy(UNSEEDED_SCRIPT, tmp_path)
    porter = scripts / "porter"
    output = shell.run(porter, "check", "--output-format", "json", cwd=tmp_path, status=1)
    assert {finding["code"][:3] for finding in json.loads(output)} >= {"RND", "DMP"}

    shell.run(porter, "fix", cwd=tmp_path)
    shell.run(porter, "check", cwd=tmp_path)
    fixed = (tmp_path / "train.py").read_text()
    assert "np.random.seed(1234)" in fixed
    assert "porter_runtime.add_dump_callback()" in fixed


def test_lends_the_runtime(scripts, shell, tmp_path):
    command = [
        scripts / "python",
        "-c",
        "import porter_runtime as r; print('has', r.start.__name__)",
    ]
    output = shell.run(scripts / "porter", "verify", "--", *command, cwd=tmp_path, status=2)
    assert "nothing was dumped" in output, "the command should succeed, and only lack dumps"
