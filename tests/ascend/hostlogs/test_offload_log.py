import bz2
import gzip
import json
import lzma
import os
import tracemalloc
import zipfile

import pytest
from click.testing import CliRunner

from porter.ascend.hostlogs import files
from porter.ascend.hostlogs.offload import judge
from porter.cli.group import porter


def record(text="Start.", level="INFO", pid=71, time="01-10:00:00", source="graph_manager.cc"):
    return (
        f"[{level}] GE({pid},python3):2025-03-{time}.120.455 [{source}:88]{pid} {text}\n".encode()
    )


def marker(**fields):
    text = "InsertOp:Insert op success, name:switch, type:StreamSwitch."
    return record(text, **{"source": "flow_ctrl_pass.cc", **fields})


def no_loop(**fields):
    return record("Run:No need FlowCtrl for graph 1.", source="flow_ctrl_pass.cc", **fields)


def option(count, **fields):
    return record(f"[TF_ADAPTER] iterations_per_loop is {count}", source="logger.cc", **fields)


def handed_over(count, has_op, **fields):
    return record(f"[TF_ADAPTER] iteration_per_loop: {count}, need iteration: {has_op}", **fields)


GLOBAL_STEP = marker(source="graph/passes/global_step_insert_pass.cc")


def save(folder, contents):
    for name, data in contents.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(data)
    return folder


def run(*args, **options):
    return CliRunner().invoke(porter, ["offload-log", *map(str, args)], **options)


@pytest.fixture(autouse=True)
def home(tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.delenv("ASCEND_PROCESS_LOG_PATH", raising=False)
    monkeypatch.delenv("ASCEND_WORK_PATH", raising=False)


@pytest.mark.parametrize(
    ("log", "status", "words"),
    [
        (record() + marker(), 0, "a.log:2, process 71, 2025-03-01 10:00:00"),
        (marker(source="graph/passes/flow_ctrl_pass.cc"), 0, "Offload is on"),
        (option(1) + no_loop() + option(10) + handed_over(10, 1) + marker(), 0, "a.log:5"),
        (option(1) + GLOBAL_STEP + no_loop(), 1, "off: iterations_per_loop is 1"),
        (option(1, level="EVENT").rstrip(), 1, "off: iterations_per_loop is 1"),
        (handed_over(1, 1), 1, "off: iterations_per_loop is 1"),
        (GLOBAL_STEP + no_loop(), 1, "a.log:2"),
        (option(10) + handed_over(10, 0) + no_loop(), 1, "above 1, but no graph got a loop"),
        (option(10) + handed_over(10, 1) + no_loop(), 1, "dynamic shape"),
        (option(10) + no_loop() + handed_over(10, 1), 2, "whether the loop was built"),
        (option(10, level="EVENT"), 2, "whether the loop was built"),
        (option(1) + option(10) + option(1), 2, "whether the loop was built"),
        (option(1) + no_loop() + option(10, pid=72), 2, "process 72"),
        (GLOBAL_STEP, 2, "no record says"),
        (no_loop().rstrip() + GLOBAL_STEP, 1, "no graph got a loop"),
        (record(), 2, "no record says"),
        (b"Insert op success\n[INFO] iterations_per_loop is 1\n", 2, "no INFO lines"),
        (record(level="ERROR") + record(level="EVENT"), 2, "ASCEND_GLOBAL_LOG_LEVEL=1"),
        (record(source="error_manager.cc"), 2, "no INFO lines"),
        (b"[INFO] epoch 1\nINFO:tensorflow:loss = 2\n", 2, "no INFO lines"),
        (b"", 2, "no INFO lines"),
    ],
)
def test_verdicts(tmp_path, log, status, words):
    result = run(save(tmp_path, {"a.log": log}))
    assert result.exit_code == status
    assert words in result.stdout


@pytest.mark.parametrize(
    "pack",
    [
        gzip.compress,
        bz2.compress,
        lzma.compress,
        lambda log: log.replace(b"\n", b"\r\n"),
        lambda log: log.decode().encode("utf-16"),
        lambda log: b"\0\xff\x80" * 50_000 + "训练".encode("gbk") + log,
        lambda log: gzip.compress(log)[:-6],
    ],
)
def test_a_log_gives_the_same_evidence_however_it_is_saved(tmp_path, pack):
    save(tmp_path, {"plog-71_1.log.1": pack(record() + marker())})
    result = run(tmp_path, "--output-format", "json")
    assert json.loads(result.stdout)["evidence"] == {
        "path": str(tmp_path / "plog-71_1.log.1"),
        "line": 2,
        "pid": 71,
        "time": "2025-03-01 10:00:00",
        "text": marker().decode().strip(),
    }


@pytest.mark.parametrize("shift", range(0, 140, 20))
def test_the_marker_is_found_across_a_cut_in_a_huge_line(tmp_path, shift):
    save(tmp_path, {"a.log": b"x" * (files.CHUNK - shift) + marker().rstrip() + b"y" * 99})
    assert judge(str(tmp_path)).offload == "on"


def test_memory_does_not_grow_with_the_log(tmp_path):
    save(tmp_path, {"a.log": b"x" * 40 * files.CHUNK + marker()})
    tracemalloc.start()
    verdict = judge(str(tmp_path))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert verdict.offload == "on"
    assert peak < 8 * files.CHUNK


@pytest.mark.parametrize("damage", ["link", "gzip", "zip"])
def test_an_unread_file_prevents_off_but_not_on(tmp_path, damage):
    broken = save(tmp_path, {"a.log": no_loop()}) / "broken"
    if damage == "link":
        broken.symlink_to(tmp_path / "gone")
    elif damage == "gzip":
        broken.write_bytes(b"\x1f\x8b\x08junk that is no deflate stream")
    else:
        with zipfile.ZipFile(broken, "w") as archive:
            archive.writestr("b.log", record())
    result = run(tmp_path)
    assert result.exit_code == 2
    assert "broken could not be read" in result.stderr
    assert run(save(tmp_path, {"z.log": marker()})).exit_code == 0


def test_pipes_and_link_cycles_are_passed_over(tmp_path):
    os.mkfifo(save(tmp_path, {"a.log": record()}) / "pipe")
    (tmp_path / "again").symlink_to(tmp_path)
    assert judge(str(tmp_path)).scan.paths == [str(tmp_path / "a.log")]


def test_an_old_success_does_not_pass_for_the_last_run_unremarked(tmp_path):
    save(
        tmp_path, {"plog-71_1.log": marker(), "plog-9_2.log": option(1, pid=9, time="02-08:00:00")}
    )
    result = run(tmp_path)
    assert result.exit_code == 0
    assert "later run, which ended at 2025-03-02 08:00:00" in result.stderr
    result = run(tmp_path, "--latest")
    assert result.exit_code == 1
    assert "plog-9_2.log:1, process 9, 2025-03-02 08:00:00" in result.stdout


def test_rotated_files_and_workers_belong_to_their_run(tmp_path):
    logs = {
        "plog-71_1.log": marker(),
        "plog-71_2.log": record(time="01-11:00:00"),
        "plog-72_1.log": record(pid=72, time="01-10:30:00") + record(pid=72, time="01-11:00:05"),
    }
    result = run(save(tmp_path, logs), "--latest")
    assert (result.exit_code, result.stderr) == (0, "")


def test_default_folders(tmp_path):
    result = run()
    assert result.exit_code == 2
    assert "ascend/log/run/plog" in result.stderr
    save(tmp_path, {"ascend/log/run/plog/plog-71_1.log": record()})
    result = run()
    assert result.exit_code == 2
    assert "ASCEND_GLOBAL_LOG_LEVEL=1" in result.stdout
    save(tmp_path, {"ascend/log/debug/plog/plog-71_1.log": marker()})
    assert run().exit_code == 0
    save(
        tmp_path, {"work/log/debug/plog/a.log": no_loop(), "own/plog/a.log": record(level="ERROR")}
    )
    env = {"ASCEND_WORK_PATH": str(tmp_path / "work")}
    assert run(env=env).exit_code == 1
    assert run(env={**env, "ASCEND_PROCESS_LOG_PATH": str(tmp_path / "own")}).exit_code == 2


def test_standard_input():
    assert run("-", input=gzip.compress(marker())).exit_code == 0


def test_nothing_to_read(tmp_path):
    assert "No such file" in run(tmp_path / "gone").stderr
    assert "no log files" in run(tmp_path).stderr


def test_a_log_cannot_drive_the_terminal(tmp_path):
    assert "\\x1b[2J" in run(save(tmp_path, {"a.log": marker().rstrip() + b"\x1b[2J"})).stdout
