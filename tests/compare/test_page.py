import math
import re
from pathlib import Path

import pytest

from porter import Source
from porter.compare.reports import as_html
from porter.compare.reports.excerpts import read_excerpts
from tests.compare.results import AWKWARD_NAMES, comparison_of, result
from tests.support.browser import drive

LAYERS = 300


@pytest.fixture(scope="module")
def seen(tmp_path_factory):
    """What `page_driver.js` saw, in one run of a real browser."""
    folder = tmp_path_factory.mktemp("page")
    (folder / "train.py").write_text("import x\ny = dense('</script>')\n")
    earlier = [result(name, 1e-6) for name in AWKWARD_NAMES]
    comparison = comparison_of(
        *earlier,
        result("dense", 0.002, source=Source(file=str(folder / "train.py"), line=2)),
        *(result(f"layer_{n}", n * 1e-9, step=1) for n in reversed(range(LAYERS))),
        result("ten", 10.0, step=9),
        result("infinite", math.inf, step=9),
        result("nine", 9.0, step=9),
        result("extra", None, step=9, status="unpaired", reference=None),
        first_rounding=earlier[-1],
        rounding="float16",
    )
    return drive(as_html.render(comparison), Path(__file__).with_name("page_driver.js"), folder)


def test_names_stay_text(seen):
    assert seen["start"][: len(AWKWARD_NAMES)] == list(AWKWARD_NAMES.values())
    assert not seen["injected"]


def test_the_first_divergence_is_shown_with_its_line(seen):
    assert (seen["culprit"], seen["source"]) == (["dense"], ["2y = dense('</script>')"])
    assert seen["opening"] == "dense"


def test_the_plot_has_every_measured_tensor_and_its_marks(seen):
    assert seen["points"] == [len(AWKWARD_NAMES) + LAYERS, 0, 4]
    marks = {"step 0", "equal", "no value", "tolerance 1e-4", "first divergence: dense"}
    assert marks | {"rounding begins: 007"} <= set(seen["labels"])


def test_sorting_is_by_value_and_across_pages(seen):
    assert (len(seen["start"]), seen["secondPage"]) == (100, "101\u2013200 of 312")
    assert seen["worst"][:4] == ["infinite", "ten", "nine", "dense"]
    assert seen["best"] == seen["byName"] == [f"layer_{n}" for n in range(100)]


def test_filters_and_zoom_narrow_the_table(seen):
    assert seen["nothing"] == [[], "No tensor fits the filters"]
    assert (seen["failing"], seen["zoomed"]) == ("1\u20134 of 4", "1\u20138 of 8")


def test_a_click_on_a_point_opens_its_details(seen):
    assert {"too far", "float32 [2] in dense.npy", seen["source"][0]} <= set(seen["details"])


@pytest.mark.parametrize("name", AWKWARD_NAMES, ids=ascii)
def test_no_text_adds_markup_and_nothing_is_fetched(name):
    def tags(text):
        tensor = result(text, 0.5, role=text, note=text, source=Source(file=text, line=1))
        page = as_html.render(comparison_of(tensor, warnings=(text,), notes=(text,)))
        assert not re.search(rb"https?:|\b(src|href)=|url\(|@import", page.encode())
        return re.findall(r"<[/!]?[\w-]+", page)

    assert tags(name) == tags("plain")


@pytest.mark.parametrize(
    "data",
    [
        "# a\n\f\nif x:\n    y = '层'\n".encode(),
        "# a\r\n\r\nif x:\r\n\ty = '层'".encode("utf-8-sig"),
        "# coding: gbk\r\rif x:\r    y = '层'\r".encode("gbk"),
    ],
)
def test_source_lines_are_read_as_python_reads_them(data, tmp_path):
    (tmp_path / "train.py").write_bytes(data)
    (excerpt,) = read_excerpts([Source(file=str(tmp_path / "train.py"), line=4)]).values()
    assert excerpt == (2, ["", "if x:", "    y = '层'"])


def test_only_lines_of_scripts_that_exist_are_quoted(tmp_path):
    for name in ("notes.txt", "short.py"):
        (tmp_path / name).write_text("x = 1\n")
    (tmp_path / "link.py").symlink_to("notes.txt")
    places = {"notes.txt": 1, "link.py": 1, "short.py": 2, "missing.py": 1}
    sources = [Source(file=str(tmp_path / name), line=line) for name, line in places.items()]
    assert read_excerpts(sources) == dict.fromkeys(sources)
