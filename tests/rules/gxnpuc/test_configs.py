"""Reading and mending a config, with no graph at hand."""

import pytest

import porter
from porter.gxnpuc.config_yaml import MAX_CHARACTERS
from porter.source import workspace
from tests.rules.gxnpuc.configs import CORES, LEGAL, REJECTED, SILENT, config, fed
from tests.support.linting import codes, findings, fixed, write
from tests.support.manual import blocks

FIRST_GRAPH_RULE = "GX015"
MISTAKES = {name: case for name, case in (REJECTED | SILENT).items() if case[1] < FIRST_GRAPH_RULE}
UNTIDY = """\
# 手写数字
corename:   grus   # 芯片型号
MODEL_FILE: model.pb

OUTPUT_FILE: model.h
'compress': "true"\t# 压缩
INPUT_OPS:
  "input_x:0": [ 1.0,   784 ]   # 28 × 28
OUTPUT_OPS:  result:0  # 输出
FP16_OUT_OPS:
# WEIGHT_CACHE_SIZE: 0"""  # noqa: RUF001
MENDED = """\
# 手写数字
CORENAME:   GRUS   # 芯片型号
MODEL_FILE: model.pb

OUTPUT_FILE: model.h
'COMPRESS': true # 压缩
INPUT_OPS:
  "input_x": [ 1,   784 ]   # 28 × 28
OUTPUT_OPS:  [result]  # 输出
FP16_OUT_OPS: []
# WEIGHT_CACHE_SIZE: 0"""  # noqa: RUF001
SAVED_AS = {
    "plain": lambda text: text.encode(),
    "bom": lambda text: text.encode("utf-8-sig"),
    "crlf": lambda text: text.replace("\n", "\r\n").encode(),
    "cr": lambda text: text.replace("\n", "\r").encode(),
    "gbk": lambda text: text.replace("\n", "\r\n").encode("gbk"),
    "utf-16": lambda text: text.encode("utf-16"),
}
OTHER_YAML = {
    "empty": "",
    "comments": "# CORENAME: GRUS\n# INPUT_OPS: {}\n",
    "broken": "steps:\n\t- run: [gxnpuc\n",
    "workflow": "env:\n  CORENAME: GRUS\n  OUTPUT_OPS: result\n",
    "list": "- CORENAME: GRUS\n  OUTPUT_OPS: result\n",
    "embedded": "config: |\n  CORENAME: GRUS\n  OUTPUT_OPS: result\n",
    "another-core": "CORENAME: cortex-m4\nARCH: arm\n",
    "search-core": "corename: books\noutput_file: out.xml\ncompress: true\n",
    "another-converter": "PB_FILE: a.pb\nOUTPUT_FILE: a.om\nSOC: Ascend310\nLOG: info\nBATCH: 1\n",
    "another-exporter": "model_file: a.pb\ninput_ops: x\noutput_ops: y\n",
    "documents": config(compress="true") + "---\n" + config("LEO"),
    "jinja": config(CORENAME="{{ core }}"),
    "jinja-block": "{% if small %}\n" + config() + "{% endif %}\n",
    "shell": config(CORENAME="$CORE"),
    "shell-braces": fed("[${BATCH}, 8]"),
    "percent": config(graph="%s"),
    "format": fed("[{batch}, 8]"),
    "cmake": config(CORENAME="@CORE@"),
    "blank": config(CORENAME="<your chip>"),
    "latin-1": "name: café\n".encode("latin-1"),
    "too-large": "a: 1\n" * 2_000_000,
}


def doubling(first, step, times):
    lines = [f"a{n + 1}: &a{n + 1} {step.replace('*', f'*a{n}')}\n" for n in range(times)]
    return config(more=f"a0: &a0 {first}\n{''.join(lines)}")


@pytest.mark.parametrize("name", MISTAKES)
def test_mistake_needs_no_graph_and_has_a_suggestion(tmp_path, name):
    text, code = MISTAKES[name]
    found = findings(tmp_path, {"npu.yaml": text})
    assert {finding.code for finding in found} == {code}
    assert all("; " in finding.message for finding in found)


def test_legal_configs_pass_without_their_graphs(tmp_path):
    write(tmp_path, {f"{name}.yml": text for name, text in LEGAL.items()})
    result = porter.check(tmp_path, strict=True)
    assert (result.ok, result.findings, len(result.files)) == (True, (), len(LEGAL))
    skipped = [note.path for note in result.notes if "Skipped the checks" in note.message]
    assert sorted(skipped) == sorted(result.files)


@pytest.mark.parametrize(
    ("text", "line", "suggestion"),
    [
        (config(COMPRES="true"), 7, "did you mean 'COMPRESS'?"),
        (config(more="OUTPUT_FILE: other.npu\n"), 7, "overrides the one on line 3"),
        (config("APUS", NPU_UNIT="NPU32"), 9, "which is for GRUS and LEO"),
        (config("LEO", None, MODEL_FILE="model.pb"), 1, "rename MODEL_FILE"),
        (config("LEO", FLOAT16="true"), 9, "add `FLOAT16_EXP_BITS: 5`"),
        (config(NPU_UNIT="NPU64"), 7, "on GRUS; write NPU32"),
        (config(OUTPUT_OPS="[result"), 6, "close the bracket"),
        (fed("\n    - 1\n    - -8"), 7, "at least 1"),
        (fed("[1, 8]\n    COMPRESS: true"), 6, "remove its indent"),
        (config(OUTPUT_OPS="[result\uff0cstate]"), 6, "with `,` between them"),
        (config(OUTPUT_OPS="[result state]"), 6, "with `,` between them"),
    ],
    ids=lambda value: value if isinstance(value, str) and "\n" not in value else "",
)
def test_line_and_suggestion(tmp_path, text, line, suggestion):
    [finding] = findings(tmp_path, {"npu.yaml": text})
    assert finding.line == line
    assert suggestion in finding.message


@pytest.mark.parametrize("core", CORES)
def test_config_in_lower_case_is_mended(tmp_path, core):
    assert fixed(tmp_path, {"a.yaml": config(core, f"{core}.pb").lower()}) == {
        "a.yaml": config(core, f"{core.lower()}.pb").replace(f"{core}.q", f"{core.lower()}.q")
    }


@pytest.mark.parametrize("form", SAVED_AS)
def test_fix_keeps_comments_layout_and_encoding(tmp_path, form):
    save = SAVED_AS[form]
    assert fixed(tmp_path, {"npu.yaml": save(UNTIDY)}) == {"npu.yaml": save(MENDED)}
    assert codes(tmp_path, {}) == (["GX003"] if form in ("gbk", "utf-16") else [])


@pytest.mark.parametrize("form", SAVED_AS)
def test_findings_are_those_of_the_plain_file(tmp_path, form):
    def reported(data):
        found = findings(tmp_path, {"npu.yaml": data}, ignore=["config-encoding"])
        return [(finding.line, finding.column, finding.message) for finding in found]

    assert reported(SAVED_AS[form](UNTIDY)) == reported(UNTIDY.encode()) != []


def test_suffix_in_capitals(tmp_path):
    assert codes(tmp_path, {"NPU.YAML": config(compress="true")}) == ["GX006"]


def test_example_in_the_manual(tmp_path):
    lines = blocks("gxnpuc", "diff")[0].splitlines(keepends=True)
    before, after = ("".join(line[1:] for line in lines if line[0] != sign) for sign in "+-")
    assert fixed(tmp_path, {"npu.yaml": before}) == {"npu.yaml": after}


def test_coding_line_means_nothing_in_yaml(tmp_path):
    assert codes(tmp_path, {"npu.yaml": "# coding: latin-1\n" + config(more="# 压缩\n")}) == []


@pytest.mark.parametrize(
    "text",
    [
        config(COMPRESS="false", compress="true"),
        config(FUSE_BN="banana"),
        config(OUTPUT_OPS="[halves:1]"),
        config(OUTPUT_OPS="&name result", MODEL_INFO="*name"),
        fed("[None, 8]"),
        fed("[1, 8]\n    input_x:0: [2, 8]"),
    ],
    ids=["two-spellings", "word", "second-result", "anchor", "open-batch", "two-inputs"],
)
def test_fix_does_not_guess(tmp_path, text):
    assert fixed(tmp_path, {"npu.yaml": text}) == {"npu.yaml": text}
    assert codes(tmp_path, {})


def test_comment_silences_a_finding_and_its_fix(tmp_path):
    files = {"npu.yaml": config(compress="true  # porter: ignore[GX006]")}
    assert fixed(tmp_path, files) == files
    assert codes(tmp_path, {}) == []


@pytest.mark.parametrize("name", OTHER_YAML)
def test_other_yaml_is_passed_over(tmp_path, name):
    [path] = write(tmp_path, {"config.yaml": OTHER_YAML[name]})
    result = porter.check(path)
    assert result.findings == result.notes == result.files == ()


@pytest.mark.parametrize(
    ("text", "reason"),
    [
        (config(more="#\n" * MAX_CHARACTERS), "more than 262,144 characters"),
        (config(INPUT_DATA="[" * 5000 + "]" * 5000), "nested more than 20 deep"),
        (doubling("[x]", "[*, *]", 60), "more than 100,000 values"),
        (doubling("{x: 1}", "{<<: [*, *]}", 60), "more than 100,000 values"),
        (config(INPUT_DATA="&data [*data]"), "inside the value that it refers to"),
        (fed(f"[-0x{'f' * 5000}, 8]"), "more than 1,024 bits"),
        (config(COMPRESS="!!python/object/apply:os.getcwd []"), "could not determine"),
    ],
    ids=["size", "nesting", "aliases", "merges", "cycle", "number", "python-tag"],
)
def test_bounds(tmp_path, text, reason):
    files = {"a.yaml": text, "b.yaml": config(compress="true")}
    refusal, other = findings(tmp_path, files)
    assert (refusal.code, other.code) == ("GX001", "GX006")
    assert reason in refusal.message


def test_config_is_read_once_however_many_findings_it_has(tmp_path, monkeypatch):
    read, paths = workspace.read, []
    monkeypatch.setattr(workspace, "read", lambda path: paths.append(path) or read(path))
    text = config(more="".join(f"KEY_{n}: 1\n" for n in range(20)))
    assert codes(tmp_path, {"npu.yaml": text}) == ["GX005"] * 20
    assert len(paths) == 1
