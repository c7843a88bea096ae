"""What the benchmarks share."""

from __future__ import annotations

import json
import resource
import subprocess
import sys
import time
from collections.abc import Callable
from typing import Any

import torch


def seconds(work: Callable[[], object], repeats: int = 7) -> float:
    """The best time of ``work``. With several repeats, one untimed call comes first."""
    times = []
    for _ in range(repeats + (repeats > 1)):
        start = time.perf_counter()
        work()
        if torch.cuda.is_available():
            torch.cuda.synchronize()
        times.append(time.perf_counter() - start)
    return min(times[-repeats:])


def report(case: str, ours: float, theirs: float, rival: str) -> None:
    """One line, with the ratio."""
    print(
        (
            f"{case}: {1000 * ours:,.3f} ms against {1000 * theirs:,.3f} ms for {rival}, "
            f"{theirs / ours:,.2f} times the speed"
        ),
        flush=True,
    )


def peak_megabytes() -> float:
    """This process's peak resident memory."""
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / (2**20 if sys.platform == "darwin" else 2**10)


def apart(script: str, *arguments: object) -> Any:
    """The JSON that a script prints in a process of its own, whose peak memory is therefore its own."""
    command = [sys.executable, script, *map(str, arguments)]
    return json.loads(subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout)
