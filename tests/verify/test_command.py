import json
import os
import pty
import re
import signal
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path

import pytest
from click.testing import CliRunner

from porter.cli.verify import verify


def run(*args):
    return CliRunner().invoke(verify, args, catch_exceptions=False)


def wait_until(condition):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)


def is_running(pid):
    with suppress(OSError):
        return "(zombie)" not in Path(f"/proc/{pid}/status").read_text()
    return False


@pytest.mark.parametrize("separator", [["--"], []])
def test_later_flags_belong_to_the_command(script, separator):
    flags = ["--steps", "7", "--help", "--", "a b"]
    command = script(f"assert sys.argv[1:] == {flags}; dump(x=1)")
    result = run("--steps", "2, 3", *separator, *command, *flags)
    assert result.exit_code == 0
    assert result.stdout.startswith("PASS: 2 tensors match (steps 2, 3; exact)\n")
    assert "Run 2 of 2" in result.stderr


def test_a_mismatch_says_where_the_dumps_are(script, scratch):
    result = run("--", *script("dump(x=int(SECOND))"))
    (kept,) = scratch.iterdir()
    assert result.exit_code == 1
    assert "First divergence: x (step 0, output)" in result.stdout
    assert f"kept in {kept}\n" in result.stdout


def test_json_is_alone_on_standard_output(script, scratch, tmp_path):
    command = script("print('training'); dump([0], x=int(SECOND))")
    report = tmp_path / "report.json"
    result = run("--output-format", "json", "--report", str(report), "--", *command)
    assert report.read_text() == result.stdout
    document = json.loads(result.stdout)
    assert (document["verdict"], document["first_divergence"]["name"]) == ("fail", "x")
    assert [document["kept"]] == list(map(str, scratch.iterdir()))
    assert "warning: both runs ended without reaching steps 1, 9" in result.stderr


@pytest.mark.parametrize("steps", ["", "1,,2", "-1", "1.5", "first", "5-2", "1-"])
def test_bad_steps_are_a_usage_error(steps):
    result = run("--steps", steps, "--", sys.executable)
    assert result.exit_code == 2
    assert "such as 0,1,9" in result.stderr


@pytest.mark.parametrize(
    "stop", [signal.SIGINT, signal.SIGTERM, signal.SIGKILL], ids=lambda stop: stop.name
)
def test_stopping_porter_ends_the_run_and_changes_no_file(script, scratch, tmp_path, stop, sandbox):
    command = script("""
        import signal, subprocess, time
        open("model", "w").write("untrained")
        os.remove("notes")
        worker = "import os, time; os.write(1, b'%d ' % os.getpid()); time.sleep(120)"
        subprocess.run(["setsid", "--fork", sys.executable, "-c", worker])  # An orphan at once.
        if os.fork() == 0:
            os.setsid()  # As launchers do.
            signal.signal(signal.SIGTERM, signal.SIG_IGN)
        os.write(1, b"%d " % os.getpid())
        time.sleep(120)
    """)
    for name in ("model", "notes", "report.json"):
        (tmp_path / name).write_text("mine")
    main = (
        "import signal; signal.signal(signal.SIGINT, signal.default_int_handler); "
        "from porter.cli.verify import verify; verify()"
    )

    def pids():
        return re.findall(r"\d+", "".join(map(Path.read_text, scratch.glob("*/reference.log"))))

    arguments = [sys.executable, "-c", main, "--report", "report.json", "--", *command]
    with subprocess.Popen(arguments, cwd=tmp_path, stderr=subprocess.PIPE) as porter:
        try:
            wait_until(lambda: len(pids()) == 3)
            started = pids()
            (tmp_path / "notes").write_text("edited meanwhile")
        finally:
            porter.send_signal(stop)
        assert b"Traceback" not in porter.communicate(timeout=60)[1]
    assert porter.returncode == (-stop if stop == signal.SIGKILL else 128 + stop)
    wait_until(lambda: not any(map(is_running, started)))
    assert (tmp_path / "model").read_text() == "mine"
    assert (tmp_path / "notes").read_text() == "edited meanwhile"
    assert not (tmp_path / "report.json").exists()
    logs = list(scratch.glob("porter-verify-*")) if stop == signal.SIGKILL else []
    wait_until(lambda: list(scratch.iterdir()) == logs)


def test_the_installed_command_exits_2_when_nothing_is_dumped():
    porter = [sys.executable, "-c", "from porter.cli import main; main()"]
    command = [*porter, "verify", "--output-format", "json", "--", sys.executable, "-c", "pass"]
    result = subprocess.run(command, capture_output=True, text=True, timeout=60)
    assert (result.returncode, result.stdout) == (2, "")
    assert "imported no framework" in result.stderr


def test_options_reach_the_runtime_as_variables(script):
    expected = {"STEPS": "0,1,7", "TENSORS": "x,a*,b", "MAX_BYTES": "1536", "BACKEND": "ascend"}
    command = script(f"""
        assert {{name: os.environ["PORTER_" + name] for name in {list(expected)}}} == {expected}
        write_recording(DIR, {{0: {{"x": 1}}}}, backend="ascend")
        save(Path(DIR, "rank_0/ascend/step_0/y.npy"), 1)
    """)
    flags = "--steps 7,0-1 --tensors x,a* --tensors b --max-size 1.5KiB --backend ascend"
    assert run(*flags.split(), "--timeout", "10m", "--", *command).exit_code == 0


@pytest.mark.parametrize(
    ("option", "value"),
    [("--timeout", "0"), ("--timeout", "soon"), ("--max-size", "-1"), ("--max-size", "5 cubits")],
)
def test_bad_limits_are_a_usage_error(option, value):
    result = run(option, value, "--", sys.executable)
    assert result.exit_code == 2
    assert "such as" in result.stderr


def test_a_terminal_shows_the_steps_and_the_last_line_of_output(script, tmp_path, sandbox):
    command = script("""
        import time
        dump([0], x=1)
        print("[red]loss\\a 0.25")
        while not os.path.exists("seen"):
            time.sleep(0.02)
    """)
    expected = b"1 of 3 steps dumped | [red]loss\\x07 0.25"
    screen, terminal = pty.openpty()
    with subprocess.Popen(
        [sys.executable, "-m", "porter", "verify", "--timeout", "60", "--", *command],
        cwd=tmp_path,
        env={**os.environ, "TERM": "xterm", "COLUMNS": "200"},
        stdout=subprocess.PIPE,
        stderr=terminal,
    ) as porter:
        os.close(terminal)
        shown = b""
        with suppress(OSError), open(screen, "rb", buffering=0) as reader:
            while chunk := reader.read(4096):
                shown += chunk
                if expected in shown:
                    (tmp_path / "seen").touch()
        assert porter.stdout.read().startswith(b"PASS: the tensor matches (step 0; exact)\n")


@pytest.mark.parametrize("dumped", [True, False])
def test_an_interrupted_recording_is_kept_only_if_it_holds_something(script, tmp_path, dumped):
    command = script(f"""
        import signal, time
        if {dumped}:
            write_recording(DIR, {{0: {{"x": 1}}}}, status="running")
        os.kill(os.getppid(), signal.SIGTERM)
        time.sleep(120)
    """)
    porter = [sys.executable, "-m", "porter", "record", "gpu", "--", *command]
    result = subprocess.run(porter, cwd=tmp_path, capture_output=True, text=True, timeout=60)
    assert result.returncode == 128 + signal.SIGTERM
    assert (tmp_path / "gpu").exists() == ("is kept in gpu" in result.stderr) == dumped
