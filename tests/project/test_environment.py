"""Limits on memory, outputs that cannot be written, and other processes."""

import os
import subprocess
import sys
from pathlib import Path

import psutil
import pytest

from spanfuse.core import memory
from spanfuse.persistence.atomic import write_atomically
from spanfuse.tuning.store import claimed

GB = 10**9


@pytest.mark.parametrize(
    ("own", "files"),
    [
        ("0::/", {"memory.max": 5 * GB, "memory.stat": f"anon {3 * GB}\nfile {GB}"}),
        (
            "0::/slurm/job_7/step_0",
            {
                "slurm/job_7/step_0/memory.max": "max",
                "slurm/job_7/memory.max": 5 * GB,
                "slurm/job_7/memory.stat": f"anon {3 * GB}",
                "slurm/memory.max": 50 * GB,
            },
        ),
        (
            "5:cpu,cpuacct:/other\n4:memory:/job/step",
            {
                "memory/job/step/memory.limit_in_bytes": 2**63 - 4096,
                "memory/job/memory.limit_in_bytes": 5 * GB,
                "memory/job/memory.stat": f"total_rss {3 * GB}",
                "memory/other/memory.limit_in_bytes": 1,
            },
        ),
    ],
    ids=["container", "job", "version 1"],
)
def test_the_tightest_control_group_above_the_process_counts(own, files, tmp_path, monkeypatch):
    for name, content in {"own": own, **files}.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(f"{content}\n")
    monkeypatch.setattr(memory, "_OWN_GROUPS", tmp_path / "own")
    monkeypatch.setattr(memory, "_GROUPS", tmp_path)
    monkeypatch.setattr(psutil, "virtual_memory", lambda: type("Memory", (), {"available": 100 * GB}))
    monkeypatch.setattr(psutil.Process, "memory_info", lambda _: type("Own", (), {"rss": GB, "vms": GB}))
    assert memory.free_bytes() == 2 * GB
    for limits in ({"SLURM_MEM_PER_CPU": "500", "SLURM_CPUS_ON_NODE": "4"}, {"SLURM_MEM_PER_NODE": "2000"}):
        with monkeypatch.context() as patched:
            patched.setattr(os, "environ", limits)
            assert memory.free_bytes() == 2000 * 2**20 - GB


@pytest.mark.skipif(not Path("/proc").is_dir(), reason="needs a folder that nobody can write to")
@pytest.mark.parametrize(
    "command", ["fit svc iris -o", "evaluate svc iris --predictions", "tune svc iris --study"]
)
def test_an_output_that_cannot_be_written_is_found_before_the_data_is_read(run, command):
    assert run(f"{command} /proc/out", 2).err.startswith("error: Cannot write /proc/out")


def test_a_second_search_on_a_study_is_refused_while_the_first_runs(run):
    with claimed(Path("svc-tuned.study.json")):
        assert "Another `tune` is running" in run("tune svc table.csv --trials 1", 2).err
    run("tune svc table.csv --trials 1")
    assert sorted(map(str, Path().iterdir())) == ["svc-tuned.study.json", "svc-tuned.yaml", "table.csv"]


KILLED = """
import os, pathlib, sys
from spanfuse.persistence.atomic import write_atomically
os.fsync = lambda _: os._exit(9)
write_atomically(pathlib.Path(sys.argv[1]), b"half")
"""


def test_the_next_save_removes_what_a_killed_one_left_and_nothing_else(tmp_path):
    subprocess.run([sys.executable, "-c", KILLED, tmp_path / "m"], check=False)
    (left,) = tmp_path.iterdir()
    machine, _, rest = left.name.split("-")
    kept = [".download.part", f"{machine}-{os.getpid()}-{rest}", f".0-{2**22 + 1}-{rest}"]
    for name in [*kept, f".{rest}"]:
        (tmp_path / name).touch()
    for name in (kept[0], f".{rest}"):
        os.utime(tmp_path / name, (0, 0))
    write_atomically(tmp_path / "other", b"whole")
    assert {path.name for path in tmp_path.iterdir()} == {*kept, "other"}
