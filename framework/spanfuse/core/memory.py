"""Refuse work that cannot fit in memory, before anything is allocated."""

import os
from collections.abc import Iterator
from functools import cache
from pathlib import Path

from spanfuse.errors import TooLargeError

_OWN_GROUPS, _GROUPS = Path("/proc/self/cgroup"), Path("/sys/fs/cgroup")
# cgroup v1 writes the lack of a limit as a huge one.
_UNLIMITED = 2**60
# Asking for the free memory takes longer than computing fewer numbers.
_CHECKED_FROM = 10**6


def free_bytes() -> int:
    """The host memory that this process can still take. psutil alone knows only the whole machine's."""
    import psutil

    process = psutil.Process()
    own = process.memory_info()
    room = [psutil.virtual_memory().available]
    room += [limit - max(own.rss, _held_by(group)) for group, limit in _limited_groups(_OWN_GROUPS, _GROUPS)]
    room += [limit - own.rss for limit in _slurm_limits()]
    if hasattr(psutil, "RLIMIT_AS") and (limit := process.rlimit(psutil.RLIMIT_AS)[0]) > 0:
        room.append(limit - own.vms)
    return max(0, int(min(room)))


@cache
def _limited_groups(own: Path, root: Path) -> list[tuple[Path, int]]:
    """A container, a SLURM job or a systemd unit may set its limit on any control group above the process."""
    found = []
    for line in own.read_text().splitlines() if own.exists() else ():
        _, controllers, path = line.split(":", 2)
        if controllers and "memory" not in controllers.split(","):
            continue
        top, name = (root / "memory", "memory.limit_in_bytes") if controllers else (root, "memory.max")
        for step in (Path(path.lstrip("/")), *Path(path.lstrip("/")).parents):
            file = top / step / name
            limit = file.read_text().strip() if os.access(file, os.R_OK) else ""
            if limit.isdigit() and int(limit) < _UNLIMITED:
                found.append((file.parent, int(limit)))
    return found


def _held_by(group: Path) -> int:
    """By all its processes, less the cached files, which the system gives back."""
    file = group / "memory.stat"
    counts = dict(line.split() for line in file.read_text().splitlines()) if os.access(file, os.R_OK) else {}
    return int(counts.get("anon", counts.get("total_rss", 0)))


def _slurm_limits() -> Iterator[int]:
    """Some clusters enforce a job's memory by watching it, without a control group."""
    names = ("SLURM_MEM_PER_NODE", "SLURM_MEM_PER_CPU", "SLURM_CPUS_ON_NODE")
    per_node, per_cpu, n_cpus = (
        int(text) if (text := os.environ.get(name, "")).isdigit() else 0 for name in names
    )
    if megabytes := per_node or per_cpu * n_cpus:
        yield megabytes * 2**20


def require_memory(n_floats: float, what: str, advice: str, free: int | None = None) -> None:
    """Raise `TooLargeError` before an allocation that would not fit.

    Parameters
    ----------
    n_floats : float
        How many doubles are needed.
    what, advice : str
        For the message: what needs them, and what the user can do about it.
    free : int, optional
        The bytes at hand. By default, the host's free memory.
    """
    if free is None and n_floats < _CHECKED_FROM:
        return
    needed = 8 * n_floats
    free = free_bytes() if free is None else free
    if needed > free:
        raise TooLargeError(
            f"{what} needs about {needed / 1e9:,.1f} GB of memory, and {free / 1e9:,.1f} GB is free. {advice}"
        )
