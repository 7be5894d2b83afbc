"""Containers and schedulers allow less than the machine has."""

import gzip
from types import SimpleNamespace

import numpy as np
import psutil
import pytest
from processes import linux, python

import fewpoints as fp
from fewpoints import limits, machine
from fewpoints.cli import streaming
from fewpoints.files import text
from fewpoints.files.reading import open_table
from fewpoints.workers import Workers

MB, HOST, SWAP = 10**6, 64_000 * 10**6, 8000 * 10**6
UNLIMITED = 2**63 - 4096  # as version 1 writes it


@pytest.fixture
def groups(tmp_path, monkeypatch):
    """Put the process in control groups with these files, on a host with 64 GB and 16 cores."""

    def enter(memberships, files):
        for name, value in ({"memberships": memberships} | files).items():
            (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / name).write_text(f"{value}\n")

    monkeypatch.setattr(machine, "_MEMBERSHIPS", tmp_path / "memberships")
    monkeypatch.setattr(machine, "_GROUPS", tmp_path)
    monkeypatch.setattr(machine, "_quotas", machine._quotas.__wrapped__)
    monkeypatch.setattr(psutil, "virtual_memory", lambda: SimpleNamespace(available=HOST))
    monkeypatch.setattr(psutil, "swap_memory", lambda: SimpleNamespace(free=SWAP))
    monkeypatch.setattr("os.sched_getaffinity", lambda _: range(16), raising=False)
    monkeypatch.setattr("os.cpu_count", lambda: 16)
    return enter


def room_of(megabytes):
    return {"memory.max": megabytes * MB, "memory.current": 0}


MEMORY_CASES = {
    "docker": (
        "0::/",
        {
            "memory.max": 900 * MB,
            "memory.high": "max",
            "memory.current": 700 * MB,
            # Shared memory counts among the files, but cannot be dropped.
            "memory.stat": f"file {350 * MB}\nactive_file {100 * MB}\ninactive_file {200 * MB}",
        },
    ),
    "slurm, which limits the job and not its task": (
        "0::/slurm/job_7/task_0",
        {
            "slurm/job_7/task_0/memory.max": "max",
            "slurm/job_7/task_0/memory.current": 10 * MB,
            "slurm/job_7/memory.max": 600 * MB,
            "slurm/job_7/memory.current": 100 * MB,
            "slurm/job_8/memory.max": MB,
            "slurm/job_8/memory.current": 0,
        },
    ),
    "systemd, which throttles": (
        "0::/a:b",
        {"memory.max": 900 * MB, "memory.high": 600 * MB, "memory.current": 100 * MB},
    ),
    "docker on version 1, which shows its group as the root": (
        "5:cpu,cpuacct:/docker/f00\n4:memory:/docker/f00\n1:name=systemd:/\n0::/",
        {
            "memory/memory.limit_in_bytes": 900 * MB,
            "memory/memory.usage_in_bytes": 700 * MB,
            "memory/memory.stat": f"inactive_file 1\ntotal_inactive_file {300 * MB}",
        },
    ),
    "slurm on version 1": (
        "4:memory:/slurm/job_7",
        {
            "memory/memory.limit_in_bytes": UNLIMITED,
            "memory/memory.usage_in_bytes": 9000 * MB,
            "memory/slurm/job_7/memory.limit_in_bytes": 600 * MB,
            "memory/slurm/job_7/memory.usage_in_bytes": 100 * MB,
        },
    ),
}


@pytest.mark.parametrize("case", MEMORY_CASES)
def test_free_memory_is_what_the_tightest_group_leaves(groups, case):
    groups(*MEMORY_CASES[case])
    assert machine.free_memory() == machine.free_memory(with_swap=True) == 500 * MB


def test_without_groups_the_host_decides_and_swap_only_averts_a_refusal(groups):
    assert (machine.free_memory(), Workers().count) == (HOST, 16)
    assert not limits.fits_comfortably(HOST // 4)
    limits.require_memory(HOST + SWAP, "This")
    with pytest.raises(limits.TooLargeError, match=r"needs about 73\.0 GB .* 72\.0 GB is free"):
        limits.require_memory(HOST + SWAP + 1000 * MB, "This")


@pytest.mark.parametrize(
    ("memberships", "files", "cores"),
    [
        ("0::/", {"cpu.max": "250000 100000"}, 3),
        ("0::/", {"cpu.max": "10000 100000"}, 1),
        ("0::/", {"cpu.max": "max 100000"}, 16),
        ("0::/", {"cpu.max": "6400000 100000"}, 16),
        ("0::/pod/app", {"pod/cpu.max": "200000 100000", "pod/app/cpu.max": "400000 100000"}, 2),
        ("3:cpu,cpuacct:/x", {"cpu/cpu.cfs_quota_us": 200000, "cpu/cpu.cfs_period_us": 50000}, 4),
        ("3:cpu,cpuacct:/x", {"cpu/cpu.cfs_quota_us": -1, "cpu/cpu.cfs_period_us": 50000}, 16),
    ],
)
def test_threads_follow_the_quota_of_time(groups, memberships, files, cores):
    groups(memberships, files)
    assert Workers().count == Workers(-1).count == cores


def test_rows_that_a_container_cannot_work_on_are_refused(groups):
    groups("0::/", room_of(30))
    with pytest.raises(limits.TooLargeError, match="40 MB of memory and 30 MB is free"):
        fp.thin(np.zeros(1_000_000, np.int8))


@pytest.fixture
def packed(tmp_path):
    """A million narrow rows, of which the first pack a hundred times worse than the rest."""
    start = "".join(f"{digit}\n" for digit in np.random.default_rng(0).integers(10, size=2000))
    path = tmp_path / "in.csv.gz"
    path.write_bytes(gzip.compress(f"x\n{start}".encode()) + gzip.compress(b"7\n" * 998_000))
    return path


@pytest.mark.parametrize(("room", "streams"), [(100, True), (1000, False)])
def test_a_gzipped_file_is_judged_by_all_its_rows(groups, packed, room, streams):
    groups("0::/", room_of(room))
    with open_table([packed]) as table:
        assert table.expected_rows == pytest.approx(1_000_000, rel=0.01)
        assert streaming.is_needed(table, table.choose(), []) == streams


def test_a_long_gzipped_file_is_estimated_from_a_part(tmp_path, monkeypatch):
    monkeypatch.setattr(text, "_BYTES_TO_MEASURE", 2 * MB)
    digits = np.random.default_rng(0).integers(48, 58, 8 * MB, np.uint8)
    (tmp_path / "in.gz").write_bytes(gzip.compress(digits, 1))
    expected = text.Text(tmp_path / "in.gz", is_gzipped=True).expected_bytes()
    assert expected == pytest.approx(8 * MB, rel=0.15)


@linux
def test_maps_and_files_stream_when_address_space_is_short(tmp_path):
    rows, wide = str(tmp_path / "rows.npy"), str(tmp_path / "wide.npy")
    np.save(rows, np.random.default_rng(0).random(2_000_000, np.float32))
    np.lib.format.open_memmap(wide, "w+", float, (20_000, 1000)).flush()
    code = f"""
import resource, pathlib, numpy as np, psutil, fewpoints as fp
from fewpoints.files.reading import open_table
x = np.load({rows!r}, mmap_mode="r")
fp.thin(x[:100_000], 10, n_jobs=1)  # Loading the code takes address space too.
resource.setrlimit(resource.RLIMIT_AS, [psutil.Process().memory_info().vms + 100 * 10**6] * 2)
print(fp.workers.Workers().count)
core = fp.thin(x, 10, rng=0)
print(core.is_of_summary, abs(np.sort(core.points) - np.arange(0.05, 1, 0.1)).max() < 0.03)
with open_table([pathlib.Path({wide!r})]) as table:
    print(sum(map(len, table.batches(table.choose()))))
"""
    assert python(code).split() == ["1", "True", "True", "20000"]
