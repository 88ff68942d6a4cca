"""A framework is one folder, and no shared code knows its name."""

import ast
import json
import subprocess
import sys
from pathlib import Path

import pytest

from porter.analysis.framework import frameworks
from tests.support.linting import write

ROOT = Path(__file__).parents[2]
WITH_THE_TOY = f"""
import porter.cli, porter.frameworks
porter.frameworks.__path__.append({str(Path(__file__).with_name("plugins"))!r})
porter.cli.main()
"""
SCRIPT = """\
import random

import toy

%snet = toy.Net(8)
random.shuffle(rows)
net.learn(rows)
"""
MAY_KNOW_NAMES = (
    "porter/frameworks/",
    "porter/runtime/adapters/",
    "porter/ascend/",
    "porter/gxnpuc/",
    "porter/dumps/",
    *(
        f"rules/{family}/"
        for family in ("adapter", "dumps", "gxnpuc", "logs", "offload", "porting")
    ),
)
NAMES = tuple(package for framework in frameworks() for package in framework.packages)
CLASSES = {type(framework).__name__ for framework in frameworks()}


def porter_with_the_toy(*arguments):
    """In a process of its own, since frameworks are discovered once."""
    command = [sys.executable, "-c", WITH_THE_TOY, *map(str, arguments), "--select", "RND"]
    return subprocess.run(command, capture_output=True, text=True, cwd=ROOT)


def test_a_new_framework_is_checked_and_fixed_with_no_change_to_the_core(tmp_path):
    (script,) = write(tmp_path, SCRIPT % "")
    checked = porter_with_the_toy("check", script, "--output-format", "json")
    assert [finding["message"] for finding in json.loads(checked.stdout)] == [
        "`toy.Net` draws initial weights, but there is no seed for Toy",
        "`random.shuffle` shuffles, but there is no seed for Python's `random`",
    ]
    assert porter_with_the_toy("fix", script).returncode == 0
    assert script.read_text() == SCRIPT % "random.seed(1234)\ntoy.reseed(1234)\n\n"


def name_tests(source):
    """The lines that compare something with a framework's name, or with its class."""
    for node in ast.walk(ast.parse(source)):
        match node:
            case ast.Compare(left, _, others):
                operands = [left, *others]
            case ast.Call(ast.Attribute(attr="startswith" | "endswith" | "isdisjoint"), operands):
                pass
            case ast.Call(ast.Name("isinstance"), [_, classes]):
                operands = [classes]
            case ast.MatchValue(value):
                operands = [value]
            case _:
                continue
        if any(is_a_name(item) for it in operands for item in getattr(it, "elts", [it])):
            yield node.lineno


def is_a_name(node):
    """`mindspore`, `mindspore.` or a style such as `mindspore-loop`. One API's name is not."""
    match node:
        case ast.Constant(str(text)):
            return text.lower().rstrip(".").partition("-")[0] in NAMES
    return getattr(node, "id", None) in CLASSES


@pytest.mark.parametrize(
    ("source", "is_a_test"),
    [
        ('generator == "tensorflow"', True),
        ('"mindspore" in program.packages', True),
        ('style in ("tape", "mindspore-loop")', True),
        ('api.startswith(("numpy.", "keras."))', True),
        ("isinstance(program.framework, TensorFlow)", True),
        ('program.calls("tensorflow.group")', False),
        ('call.api == "tensorflow.Variable"', False),
    ],
)
def test_the_scan_knows_a_test_of_a_name(source, is_a_test):
    assert any(name_tests(source)) == is_a_test


def test_no_shared_code_tests_a_frameworks_name():
    paths = [path for folder in ("porter", "rules") for path in (ROOT / folder).rglob("*.py")]
    texts = {path.relative_to(ROOT).as_posix(): path.read_text("utf-8") for path in paths}
    found = [
        f"{name}:{line}"
        for name, text in texts.items()
        if not name.startswith(MAY_KNOW_NAMES)
        for line in name_tests(text)
    ]
    assert found == []
