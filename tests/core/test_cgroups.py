import os
from math import inf

import psutil
import pytest

from evowalk.core.execution import workers
from evowalk.core.execution.cgroups import Limits, cgroup_limits

V2 = "30 25 0:26 {root} {top} rw,nosuid shared:4 - cgroup2 cgroup2 rw,nsdelegate"
V1 = """37 36 0:33 {root} {top}/cpu,cpuacct rw - cgroup cgroup rw,cpu,cpuacct
38 36 0:34 {root} {top}/cpuset rw - cgroup cgroup rw,cpuset
40 36 0:36 {root} {top}/memory rw master:9 - cgroup cgroup rw,memory"""
IN_V1 = "4:memory:/docker/a\n3:cpuset:/docker/a\n2:cpu,cpuacct:/docker/a\n0::/"


@pytest.mark.parametrize(
    ("mounts", "root", "groups", "files", "expected"),
    [
        (V2, "/", "0::/", {"cpu.max": "150000 100000", "memory.max": "1024"}, (1.5, 1024)),
        (V2, "/", "0::/", {"cpu.max": "max 100000", "memory.max": "max", "memory.high": "max"}, (inf, inf)),
        (
            V2,
            "/",
            "0::/job/step",
            {
                "job/cpu.max": "200000 100000",
                "job/step/cpu.max": "400000 100000",
                "job/memory.max": "4096",
                "job/step/memory.high": "2048",
                "other/memory.max": "1",
            },
            (2, 2048),
        ),
        (
            V1,
            "/docker/a",
            IN_V1,
            {
                "cpu,cpuacct/cpu.cfs_quota_us": "25000",
                "cpu,cpuacct/cpu.cfs_period_us": "50000",
                "memory/memory.limit_in_bytes": "512",
            },
            (0.5, 512),
        ),
        (
            V1,
            "/",
            IN_V1,
            {
                "cpu,cpuacct/cpu.cfs_quota_us": "-1",
                "cpu,cpuacct/cpu.cfs_period_us": "100000",
                "memory/memory.limit_in_bytes": "9223372036854771712",
                "memory/docker/a/memory.limit_in_bytes": "512",
            },
            (inf, 512),
        ),
    ],
    ids=["v2 container", "v2 unlimited", "v2 nested", "v1 container", "v1 host"],
)
def test_the_tightest_limit_holds(tmp_path, mounts, root, groups, files, expected):
    files = files | {"self/cgroup": groups, "self/mountinfo": mounts.format(root=root, top=tmp_path)}
    for name, text in files.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text + "\n")
    assert cgroup_limits(tmp_path / "self") == expected


def test_limits_bound_the_cores_and_the_memory(monkeypatch):
    monkeypatch.setattr(workers, "cgroup_limits", lambda: Limits(0.25, 2**20))
    assert (workers.available_cores(), workers.available_memory.__wrapped__()) == (1, 2**20)


def test_a_system_without_groups_affinity_or_sysconf_gives_the_whole_machine(monkeypatch, tmp_path):
    expected = os.cpu_count(), psutil.virtual_memory().total
    with monkeypatch.context() as windows:
        windows.setattr(workers, "cgroup_limits", lambda: cgroup_limits(tmp_path))
        windows.delattr(os, "sysconf", raising=False)
        windows.delattr(os, "sched_getaffinity", raising=False)
        assert (workers.available_cores(), workers.available_memory.__wrapped__()) == expected
