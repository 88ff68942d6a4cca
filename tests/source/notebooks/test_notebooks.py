import json
import subprocess
import sys
from pathlib import Path

import pytest
from click.testing import CliRunner

import porter
from porter.cli.group import porter as command
from tests.support.linting import findings, fixed, write
from tests.support.notebooks import code_cell, notebook, sources, without_sources

IMPORTS = "import tensorflow as tf"
MODEL = "model = tf.keras.Sequential([tf.keras.layers.Dense(1)])\nmodel.compile('sgd', 'mse')"
FIT = "model.fit(x, y)"
HOOK = """\
if "PORTER_DUMP_DIR" in os.environ:
    import porter_runtime

    porter_runtime.add_dump_callback()
"""
TRAIN = "tf.keras.Sequential().fit(x, y)"
TEXT = {"cell_type": "markdown", "metadata": {}, "source": ["# Train\n", "model.fit(x, y)"]}


def found(folder, data, **options):
    return findings(folder, {"a.ipynb": data}, **options)


def fix(folder, data, **options):
    after = fixed(folder, {"a.ipynb": data}, **options)["a.ipynb"]
    assert porter.fix(folder, **options).changes == ()
    return after


def test_a_finding_is_placed_in_its_cell(tmp_path):
    data = notebook(TEXT, IMPORTS, "%%bash\nls", MODEL, f"!echo 训练\n%time h = {FIT}")
    [finding] = found(tmp_path, data, select=["DMP"])
    assert (finding.cell, finding.line, finding.column) == (5, 2, 11)
    assert finding.source_line == f"%time h = {FIT}"


def test_a_seed_counts_in_later_cells_only(tmp_path):
    seed = "tf.keras.utils.set_random_seed(1)"
    assert not found(tmp_path, notebook(IMPORTS, seed, MODEL, FIT), select=["RND"])
    assert found(tmp_path, notebook(IMPORTS, MODEL, FIT, seed), select=["RND"])


@pytest.mark.parametrize(
    ("above", "below"),
    [
        ("", TRAIN),
        ("", f"%time h = {TRAIN}"),
        ("", f"h = %time {TRAIN}"),
        ("%%time\n", f"{TRAIN};"),
        ("%%capture log\n!nvidia-smi\n", f"{TRAIN}\n"),
        ("#@title Train\n", f"# One epoch\n{TRAIN}"),
        ("files = !ls 训练\nmodel.fit?\n", f"for _ in range(3):\n    !echo 😀\n    {TRAIN}"),
        ("await ready()\n", TRAIN),
    ],
)
def test_a_fix_goes_between_the_magics(tmp_path, above, below):
    above += f"{IMPORTS}\n\n"
    before = notebook("pip install tensorflow", TEXT, "import os", above + below, "")
    after = fix(tmp_path, before, select=["DMP"])
    assert sources(after) == [*sources(before)[:3], f"{above}{HOOK}\n{below}", ""]
    assert without_sources(after) == without_sources(before)


def test_a_future_import_stays_first_in_its_cell(tmp_path):
    future = "from __future__ import division\n"
    after = fix(tmp_path, notebook("%tensorflow_version 1.x", future + IMPORTS, MODEL, FIT))
    assert sources(after)[1].startswith(f"{future}\nimport os\n")


@pytest.mark.parametrize("magic", ["pylab inline", "reset -f", "store -r x", "set_env A=1"])
def test_a_magic_alone_in_its_cell_needs_no_percent(tmp_path, magic):
    assert found(tmp_path, notebook(magic)) == []


@pytest.mark.parametrize(("kernel", "count"), [("ir", 0), ("julia-1.9", 0), ("iris_env", 1)])
def test_a_kernel_may_be_known_only_by_its_name(tmp_path, kernel, count):
    content = {"cells": [code_cell("x <- y %*% z")], "metadata": {"kernelspec": {"name": kernel}}}
    assert len(found(tmp_path, json.dumps(content))) == count


def test_standard_input_is_known_for_a_notebook_without_a_name(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    data = notebook(IMPORTS, MODEL, FIT)
    result = CliRunner().invoke(command, ["check", "-", "--select", "DMP"], data)
    assert result.stdout.startswith("<stdin>.ipynb:cell 3:1:1: error DMP001")
    assert CliRunner().invoke(command, ["fix", "-"], data).stdout_bytes == fix(tmp_path, data)


def test_an_indented_cell_stays_indented(tmp_path):
    after = fix(tmp_path, notebook("import os", f"  {IMPORTS}\n  {TRAIN}"), select=["DMP"])
    written = [line for line in sources(after)[1].splitlines() if line.strip()]
    assert written == [f"  {line}" for line in (IMPORTS, *HOOK.splitlines(), TRAIN) if line]


@pytest.mark.parametrize(
    "style",
    [
        {},
        {"ensure_ascii": True},
        {"indent": 2},
        {"indent": "\t"},
        {"indent": None, "separators": (",", ":")},
    ],
    ids=str,
)
@pytest.mark.parametrize(("bom", "newline"), [(b"", b"\n"), (b"\xef\xbb\xbf", b"\r\n")])
def test_the_file_is_as_its_editor_would_have_saved_it(tmp_path, style, bom, newline):
    def saved(*cells):
        return bom + notebook(*cells, **style).replace(b"\n", newline).replace(b"<", b"\\u003c")

    after = fix(tmp_path, saved(f'{IMPORTS}\nprint("😀 <训练>\\n")', MODEL, FIT))
    assert HOOK in sources(after)[0]
    assert after == saved(*sources(after))


def test_a_source_that_is_one_string_stays_one(tmp_path):
    after = fix(tmp_path, notebook(code_cell("") | {"source": IMPORTS}, MODEL, FIT))
    assert json.loads(after)["cells"][0]["source"].endswith(HOOK.rstrip())


def test_a_notebook_and_its_modules_are_one_program(tmp_path):
    module = f"{IMPORTS}\ndef train(model):\n    {FIT}\n"
    data = notebook(f"{IMPORTS}\nfrom loop import train", MODEL, "train(model)")
    write(tmp_path, {"loop.py": module, "a.ipynb": data})
    result = porter.fix(tmp_path / "loop.py")
    assert ([change.path.name for change in result.changes], result.ok) == (["a.ipynb"], True)


def test_comments_silence_findings(tmp_path):
    data = notebook("# porter: ignore-file[RND]", IMPORTS, MODEL, f"{FIT}  # porter: ignore[DMP]")
    assert found(tmp_path, data) == []


def test_other_languages_and_checkpoints_are_passed_over(tmp_path):
    sql = code_cell("SELECT * FROM runs") | {"metadata": {"vscode": {"languageId": "sql"}}}
    files = {
        "r.ipynb": notebook("x <- c(1, 2) %*% y", language="R"),
        "sql.ipynb": notebook(sql, "%%sql\nSELECT * FROM runs"),
        "none.ipynb": notebook(),
        ".ipynb_checkpoints/a-checkpoint.ipynb": notebook(IMPORTS, MODEL, FIT),
    }
    assert findings(tmp_path, files) == []


@pytest.mark.parametrize(
    ("cells", "place"),
    [
        (["x = 1", "%ls\ny = = 2"], (3, 2)),
        (["x = (1,", "2)"], (2, 1)),
        (["if x:", "    y = 1"], (2, 1)),
    ],
)
def test_each_cell_must_compile_by_itself(tmp_path, cells, place):
    [finding] = found(tmp_path, notebook(TEXT, *cells))
    assert (finding.name, finding.cell, finding.line) == ("syntax-error", *place)


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (b"", "the file is empty"),
        (notebook(FIT)[:-30], "not valid JSON"),
        (b'{\n<<<<<<< HEAD\n "cells": []', "merge conflict"),
        (b"version https://git-lfs.github.com/spec/v1\n", "Git LFS pointer"),
        (b'{"worksheets": [], "nbformat": 3}', "older than version 4"),
        (b"[]", "no list of cells"),
        (notebook(TEXT, 3), "cell 2 has no `cell_type`"),
        (notebook(code_cell("") | {"source": [1]}), "source of cell 1 is not text"),
        (notebook("x = '\ud800'", ensure_ascii=True), "surrogate"),
        (notebook("x = '训练'").decode().encode("gb18030"), "Jupyter will refuse it"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_broken_notebook_is_explained_and_left_alone(tmp_path, data, cause):
    [finding] = found(tmp_path, data)
    assert cause in finding.message
    assert fix(tmp_path, data) == data


def test_the_command_names_cells(tmp_path, monkeypatch):
    def run(*arguments):
        return CliRunner().invoke(command, [*arguments, "--select", "DMP"]).stdout

    monkeypatch.chdir(tmp_path)
    write(tmp_path, {"a.ipynb": notebook(IMPORTS, MODEL, FIT)})
    assert run("check").startswith("a.ipynb:cell 3:1:1: error DMP001")
    assert [row["cell"] for row in json.loads(run("check", "--output-format", "json"))] == [3]
    added = "".join(f"+{line}\n" for line in HOOK.splitlines())
    cell = f"+++ b/a.ipynb:cell 1\t\n@@ -1 +1,8 @@\n+import os\n+\n {IMPORTS}\n+\n{added}"
    assert run("fix", "--diff").endswith(cell)


RUN_ALL = """
import json, sys
from IPython.core.interactiveshell import InteractiveShell

shell = InteractiveShell.instance()
for cell in json.load(open(sys.argv[1], encoding="utf-8"))["cells"]:
    shell.run_cell("".join(cell["source"])).raise_error()
"""


def test_a_fixed_notebook_repeats_itself_in_ipython(tmp_path, monkeypatch):
    demo = (Path(__file__).parents[3] / "fixtures" / "demo" / "train.py").read_text()
    setup, fit = demo.split("model.fit")
    cells = (
        "%env TF_CPP_MIN_LOG_LEVEL=2",
        *setup.split("\n\n\n"),
        f"%%time\n!echo go\nmodel.fit{fit}",
    )
    fix(tmp_path, notebook(*cells))
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("IPYTHONDIR", str(tmp_path / "ipython"))
    verify = [sys.executable, "-m", "porter", "verify", "--output-format", "json", "--"]
    output = subprocess.check_output([*verify, sys.executable, "-c", RUN_ALL, "a.ipynb"])
    report = json.loads(output)
    assert report["verdict"] == "pass"
    assert any("dropout" in tensor["name"] for tensor in report["tensors"])
