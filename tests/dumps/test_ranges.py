"""`porter dumps ranges`."""

import json
import linecache
from pathlib import Path

import numpy as np
import pytest
from click.testing import CliRunner

from porter.cli.dumps import dumps
from porter.dumps.ranges.spectrum import Spectrum
from tests.compare.runs import A, after, record
from tests.support.runtimes import runtime_param

SCRIPT = Path(__file__).with_name("ranges_scenarios.py")


def ranges(path, *flags):
    return CliRunner().invoke(dumps, ["ranges", str(path), *flags], catch_exceptions=False)


def report(path):
    return json.loads(ranges(path, "--output-format", "json").stdout)


@pytest.mark.parametrize(
    ("runtime", "style"),
    [
        runtime_param(runtime, style, id=f"{runtime}-{style}")
        for runtime, style in (("tf2new", "session"), ("tf2new", "keras"), ("tf115", "session"))
    ],
)
def test_each_hazard_is_named_at_its_line_and_nothing_else(runtime, style, tmp_path, lent):
    runtime.launch(SCRIPT, style, env=lent | {"PORTER_DUMP_DIR": str(tmp_path), "PORTER_FULL": "1"})
    found = report(tmp_path)
    marks = {
        linecache.getline(str(SCRIPT), it["source"]["line"]).partition("# ")[2].strip(): it
        for it in found["findings"]
        if not it["cured_by_scale"]
    }
    assert marks.keys() == {"mask", "constant", "epsilon", *["late"] * (style == "session")}
    assert (marks["mask"]["kind"], marks["mask"]["value"]) == ("overflow", -(2**32))
    assert marks["constant"]["value"] == pytest.approx(1e-8)
    assert style != "session" or marks["late"]["step"] == 20
    scale = found["loss_scale"]
    assert 1 < scale["least"] <= scale["recommended"] <= scale["most"]

    result = ranges(tmp_path)
    assert result.exit_code == 1
    assert "scores += (1 - KEEP) * (-(2**32) + 1)" in result.stdout
    assert f"Loss scale: {scale['recommended']:.0f}." in result.stdout
    assert "gradients would not fit without it: " in result.stdout


def test_a_run_that_fits_exits_with_0(tmp_path):
    result = ranges(record(tmp_path / "run", {0: {"a": A, "grad_a_kernel": A / 100}}))
    assert result.exit_code == 0
    assert result.stdout.startswith("Nothing would overflow or vanish in float16 (2 tensors)")


def test_an_overflow_is_named_where_it_arises(tmp_path):
    run = record(tmp_path / "run", {0: {"a": A * 1e5, "b": A * 2e5}}, {"b": after("a")})
    assert [it["name"] for it in report(run)["findings"]] == ["a"]


def test_the_loss_scale_keeps_every_gradient_in_float16(tmp_path):
    gradients = {"grad_a_kernel": A * 1e-9, "grad_b_kernel": A * 1e-3}
    scale = report(record(tmp_path / "run", {0: gradients}))["loss_scale"]

    def worst_error(scale):
        with np.errstate(over="ignore"):
            pairs = [
                (it, (it * scale).astype("f2").astype("f8") / scale) for it in gradients.values()
            ]
        return max(np.linalg.norm(new - old) / np.linalg.norm(old) for old, new in pairs)

    assert all(worst_error(scale[key]) <= 0.01 for key in ("least", "recommended", "most"))
    assert worst_error(scale["least"] / 2) > 0.01
    assert worst_error(scale["most"] * 2) == np.inf


def test_gradients_that_no_scale_fits_are_said_to_be_so(tmp_path):
    run = record(tmp_path / "run", {0: {"grad_a_kernel": A * 1e-14, "grad_b_kernel": A}})
    assert "No loss scale fits all gradients" in ranges(run).stdout
    assert "grad_a_kernel: the gradient is at most" in ranges(run).stdout


@pytest.mark.parametrize("size", [1e-8, 1e-7, 1e-6])
def test_a_spectrum_gives_the_error_of_a_real_cast(size):
    values = A.astype("f8") * size
    cast, spectrum = values.astype("f2"), Spectrum(values)
    error = np.linalg.norm(cast - values) / np.linalg.norm(values)
    assert spectrum.loss() == pytest.approx(error, rel=0.1)
    assert spectrum.vanishing() == (cast == 0).sum()
