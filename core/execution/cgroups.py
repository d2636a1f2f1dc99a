"""The limits that a container, a systemd unit or a batch system sets on this process.

loky and Dask each read one group, which misses a limit on a group above or below it.
"""

import re
from collections.abc import Iterator
from functools import cache
from math import inf
from pathlib import Path, PurePosixPath
from typing import NamedTuple


class Limits(NamedTuple):
    """Cores' worth of processor time, and bytes. Each is infinite if there is no limit."""

    cores: float
    memory: float


@cache
def cgroup_limits(process: Path = Path("/proc/self")) -> Limits:
    """Return the tightest limits of the process's control groups and their ancestors, v1 or v2."""
    cores = memory = inf
    for group in _groups(process):
        match _numbers(group, "cpu.max", "cpu.cfs_quota_us", "cpu.cfs_period_us"):
            case [quota, period]:
                cores = min(cores, quota / period)
        memory = min([memory, *_numbers(group, "memory.max", "memory.high", "memory.limit_in_bytes")])
    return Limits(cores, memory)


def _groups(process: Path) -> Iterator[Path]:
    # A container may see only its own part of a hierarchy: `root` is where that begins.
    mounts = re.findall(
        r"^(?:\S+ ){3}(\S+) (\S+) .* - (cgroup2?) \S+ (\S+)$", _text(process / "mountinfo"), re.M
    )
    for controller, path in re.findall(r"^\d+:([^:]*):(.*)$", _text(process / "cgroup"), re.M):
        for root, folder, kind, options in mounts:
            if {*controller.split(",")} & {"cpu", "memory"} & {*options.split(",")} or (kind, controller) == (
                "cgroup2",
                "",
            ):
                own = PurePosixPath(path)
                inner = own.relative_to(root) if own.is_relative_to(root) else PurePosixPath()
                yield from (Path(folder, each) for each in (inner, *inner.parents))


def _numbers(group: Path, *names: str) -> list[int]:
    """Return the numbers in these files, without the "max" or -1 that stands for no limit."""
    return [int(word) for name in names for word in _text(group / name).split() if word.isdigit()]


def _text(path: Path) -> str:
    try:
        return path.read_text(errors="replace")
    except OSError:
        return ""
