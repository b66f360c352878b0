"""Times whole processes in turn, and measures what they wrote."""

import math
import os
import shutil
import statistics
import subprocess
import sys
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path

import duckdb

# A child's peak memory starts from its parent's, so each is started by a process that holds nothing.
_LAUNCHER = """
import os, subprocess, sys, time
started = time.perf_counter()
child = subprocess.Popen(["timeout", sys.argv[1], "bash", "-c", sys.argv[2]], stdout=subprocess.DEVNULL)
_, status, usage = os.wait4(child.pid, 0)
seconds, processor = time.perf_counter() - started, usage.ru_utime + usage.ru_stime
print(seconds, processor, usage.ru_maxrss * 1024 / 1e6, os.waitstatus_to_exitcode(status))
"""
_TIMED_OUT = 124
_OUT_OF_THE_RACE = 1.5


@dataclass
class Timing:
    folder: Path
    """Where the command ran, and what it wrote in its last round."""
    rounds: list[float] = field(default_factory=list)
    processor: list[float] = field(default_factory=list)
    """Each round's seconds on all cores, in the program and in the kernel."""
    megabytes: float = 0

    @property
    def seconds(self) -> float:
        return statistics.median(self.rounds)

    def ratios(self, other: "Timing") -> list[float]:
        """Compare round by round, because a shared machine's speed drifts from minute to minute."""
        return [mine / theirs for mine, theirs in zip(self.rounds, other.rounds, strict=False)]

    def over(self, other: "Timing") -> str:
        ratios = self.ratios(other)
        return f"{statistics.median(ratios):.2f}" + f" ({min(ratios):.2f} to {max(ratios):.2f})" * (len(ratios) > 1)

    def run(self, command: str, limit: int) -> None:
        """Add a round. One that runs past the limit counts as endless."""
        os.sync()  # so that no process pays for the writes of the one before
        launch = [sys.executable, "-S", "-c", _LAUNCHER, str(limit), command]
        done = subprocess.run(launch, cwd=self.folder, capture_output=True, text=True, errors="replace", check=True)
        seconds, processor, megabytes, status = map(float, done.stdout.split())
        if status not in (0, _TIMED_OUT):
            sys.exit(f"{command}\nended with status {status:.0f}:\n{done.stderr[-2000:]}")
        if (own_time := self.folder / "seconds").exists():
            seconds = float(own_time.read_text())
        self.rounds.append(math.inf if status else seconds)
        self.processor.append(math.inf if status else processor)
        self.megabytes = max(self.megabytes, megabytes)


def time_in_turn(
    commands: Mapping[str, str], folder: Path, rounds: int, limit: int, peers: frozenset[str] = frozenset()
) -> dict[str, Timing]:
    """Run each shell command in an empty folder, round after round. Of the `peers`, those far behind drop out."""
    times = {name: Timing(folder / f"run-{number}") for number, name in enumerate(commands)}
    for _ in range(rounds):
        for name, timing in times.items():
            shutil.rmtree(timing.folder, ignore_errors=True)
            timing.folder.mkdir()
            timing.run(commands[name], limit)
        fastest = min((times[name].seconds for name in peers & times.keys()), default=0)
        times = {n: each for n, each in times.items() if n not in peers or each.seconds <= _OUT_OF_THE_RACE * fastest}
    return times


def contents(parts: Path, width: int) -> tuple[int, int, int]:
    """For the first `width` columns of a folder's Parquet, return the rows, a checksum in any order, and the bytes."""
    files = [str(parts / "*.parquet")]
    values = ", ".join(f"coalesce(#{number + 1}, '')" for number in range(width))
    ((rows, checksum),) = duckdb.execute(f"SELECT count(*), sum(hash({values})) FROM read_parquet(?)", files).fetchall()
    sizes = f"SELECT sum(total_compressed_size) FROM parquet_metadata(?) WHERE column_id < {width}"
    return rows, checksum, duckdb.execute(sizes, files).fetchall()[0][0]
