import sys
import warnings
import weakref
from pathlib import Path

import pytest

from porter.source import workspace
from porter.source.decoding import decode, encode, encoding_error
from porter.source.errors import SourceError
from porter.source.parsing import parse

PATH = Path("train.py")
TEXT = "name = '训练'\r\n"


def refusal(data):
    with pytest.raises(SourceError) as caught:
        parse(decode(PATH, data.encode() if isinstance(data, str) else data))
    return caught.value


@pytest.mark.parametrize(
    ("head", "encoding", "fault"),
    [
        ("", "utf-8", None),
        ("", "utf-8-sig", None),
        ("# -*- coding: UTF8 -*-\n", "utf-8", None),
        ("# coding: utf-8-unix\n", "utf-8", None),
        ("# coding=gbk\n", "gbk", None),
        ("# coding: gbk 编码\n", "gbk", None),
        ("# a\r# coding: gbk\r", "gbk", None),
        ("#!/usr/bin/python\r\n# coding: cp936\r\n", "gbk", None),
        ("", "gbk", "not UTF-8 but seems to be GBK"),
        ("x = 1\n# coding: gbk\n", "gbk", "not UTF-8 but seems to be GBK"),
        ("# coding: utf-8\n", "gbk", "not UTF-8 but seems to be GBK"),
        ("# coding: ascii\n", "utf-8", "not ASCII but seems to be UTF-8"),
        ("# coding: gbk\n", "utf-8-sig", "contradicts the byte order mark"),
        ("# coding: hex\n", "utf-8", "no known encoding"),
        ("", "utf-16", "UTF-16"),
        ("\ufeff", "utf-16-be", "UTF-16"),
    ],
)
def test_decodes_and_says_when_python_would_refuse(head, encoding, fault):
    data = (head + TEXT).encode(encoding)
    document = decode(PATH, data)
    assert document.text == head.removeprefix("\ufeff") + TEXT
    assert encode(document) == data
    if fault is None:
        assert encoding_error(document) is None
        compile(data, "train.py", "exec")
    else:
        assert fault in encoding_error(document).message
        with pytest.raises((SyntaxError, ValueError)):
            compile(data, "train.py", "exec")


@pytest.mark.parametrize(
    ("source", "cause", "line"),
    [
        ("x = 1\nprint 'x'\n", "python-2", 2),
        ("if x: print x\n", "python-2", 1),
        ("exec code\n", "python-2", 1),
        ("raise ValueError, 'no'\n", "python-2", 1),
        ("x = a <> b\n", "python-2", 1),
        ("x = ur'a'\n", "python-2", 1),
        ("x = 10L\n", "python-2", 1),
        ("f = lambda (a, b): a\n", "python-2", 1),
        ("x = = 'a <> b'  # `c`\n", "syntax-error", 1),
        ("x = = 'split'\n", "syntax-error", 1),
        ("x = (\n", "syntax-error", 1),
        ("if x:\n\ty\n        z\n", "syntax-error", 3),
        ("x = 1\nbreak\n", "syntax-error", 2),
        ("x = 1\nfrom __future__ import division\n", "syntax-error", 2),
        ("f(a=1, a=2)\n", "syntax-error", 1),
        ("x = 1\n\0\n", "unreadable-file", 2),
        (b"\xef\xbb\xbfx = 1\n# r\xe9sum\xe9\n", "unreadable-file", 2),
        pytest.param("x = " + "(" * 5000 + ")" * 5000, "too-complex", 1, id="brackets"),
        pytest.param("x = " + "-" * 100_000 + "1", "too-complex", 1, id="signs"),
    ],
)
def test_names_the_cause(source, cause, line):
    error = refusal(source)
    assert (error.cause, error.line) == (cause, line)


@pytest.mark.parametrize(
    ("source", "version"),
    [
        ("try: f()\nexcept* OSError: pass\n", (3, 11)),
        ("type Batch = int\n", (3, 12)),
        ("def first[T](items): pass\n", (3, 12)),
        ('x = f"{row["loss"]}"\n', (3, 12)),
        ('x = f"{\n    loss}"\n', (3, 12)),
        ("x = t'{loss}'\n", (3, 14)),
    ],
)
def test_newer_syntax_names_the_version(source, version):
    if sys.version_info >= version:
        assert parse(decode(PATH, source.encode())).tree.body
    else:
        assert f"needs Python 3.{version[1]}" in refusal(source).message


@pytest.mark.parametrize(
    ("source", "words"),
    [
        ("<<<<<<< HEAD\nx = 1\n=======\nx = 2\n>>>>>>> main\n", "merge conflict"),
        ("import os\n%matplotlib inline\n", "notebook"),
        ("!pip list\n", "notebook"),
        ("```python\nx = 1\n```\n", "Markdown"),
        ("save(x, async=True)\n", "keyword since Python 3.7"),
    ],
)
def test_explains_what_python_calls_invalid_syntax(source, words):
    error = refusal(source)
    assert error.cause == "syntax-error"
    assert words in error.message


def test_columns_count_characters():
    assert refusal("名 = '训练'; return\n").column == 11
    assert refusal("名 = '训练' 1\n").column in (5, 10)


def test_parsing_warns_of_nothing():
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        parse(decode(PATH, b"x = '\\d' is 1\n"))
    assert caught == []


def test_workspace_parses_each_module_of_a_large_program_once(tmp_path, monkeypatch):
    monkeypatch.setattr(workspace, "CACHED_CHARACTERS", 10)
    paths = [tmp_path / f"{number}.py" for number in range(3)]
    for path in paths:
        path.write_text("a = 123\n")
    files = workspace.Workspace()
    with files.holding():
        first = weakref.ref(files.script(paths[0]))
        for path in paths[1:]:
            files.script(path)
        assert first() is files.script(paths[0])
        files.script(paths[1])
    assert first() is None


def test_workspace_makes_room_before_it_parses_a_huge_script(tmp_path, monkeypatch):
    monkeypatch.setattr(workspace, "CACHED_CHARACTERS", 100)
    (tmp_path / "small.py").write_text("a = 1\n")
    (tmp_path / "huge.py").write_text("a = 1\n" * 10)
    files = workspace.Workspace()
    small = weakref.ref(files.script(tmp_path / "small.py"))
    with files.holding():
        assert small() is not None
        files.script(tmp_path / "huge.py")
        assert small() is None


def test_workspace_lets_go_of_scripts_that_nobody_holds(tmp_path, monkeypatch):
    monkeypatch.setattr(workspace, "CACHED_CHARACTERS", 10)
    for name in "abc":
        (tmp_path / name).write_text("x = 1\n")
    files = workspace.Workspace()
    held = files.load(tmp_path / "a")
    files.load(tmp_path / "b")
    files.load(tmp_path / "c")
    (tmp_path / "b").write_text("x = 2\n")
    assert files.load(tmp_path / "a") is held
    assert files.load(tmp_path / "b").text == "x = 2\n"
    assert files.load(tmp_path / "missing") is None
