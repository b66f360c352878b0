"""Times whole processes in turn, and compares what they wrote."""

import os
import shutil
import statistics
import subprocess
import sys
from collections.abc import Mapping
from pathlib import Path
from typing import NamedTuple

Command = list[str | Path]
US = "utf8-beam"
OUR_COMMAND = Path(sys.executable).with_name(US)

# A child's peak memory starts from its parent's, so each is started by a process that holds nothing.
_LAUNCHER = """
import os, subprocess, sys, time
started = time.perf_counter()
quiet = subprocess.Popen(sys.argv[1:], stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
_, status, usage = os.wait4(quiet.pid, 0)
print(time.perf_counter() - started, usage.ru_maxrss * 1024 / 1e6)
sys.exit(bool(status))
"""


class Timing(NamedTuple):
    rounds: list[float]
    """The seconds that each round took."""
    megabytes: float

    @property
    def seconds(self) -> float:
        return statistics.median(self.rounds)

    def over(self, other: "Timing") -> str:
        """Compare round by round, because a shared machine's speed drifts from minute to minute."""
        ratios = [mine / theirs for mine, theirs in zip(self.rounds, other.rounds, strict=True)]
        return f"{statistics.median(ratios):.2f} times as long ({min(ratios):.2f} to {max(ratios):.2f})"

    def __str__(self) -> str:
        return f"{self.seconds:6.2f} s {self.megabytes:5.0f} MB"


def time_once(command: Command) -> Timing:
    os.sync()  # so that no process pays for the writes of the one before
    seconds, megabytes = map(float, subprocess.check_output([sys.executable, "-S", "-c", _LAUNCHER, *command]).split())
    return Timing([seconds], megabytes)


def time_in_turn(commands: Mapping[str, Command], outputs: Path, rounds: int) -> dict[str, Timing]:
    """Return each command's times and highest peak. Each writes to an empty `outputs / name`."""
    runs: dict[str, list[Timing]] = {name: [] for name in commands}
    for _ in range(rounds):
        for name, command in commands.items():
            shutil.rmtree(outputs / name, ignore_errors=True)
            (outputs / name / "records").mkdir(parents=True)
            runs[name].append(time_once(command))
    return {
        name: Timing([run.seconds for run in each], max(run.megabytes for run in each)) for name, each in runs.items()
    }


def digest(output: Path, columns: str = "text") -> tuple[int, int]:
    """Return the number of records, and a checksum of them in any order."""
    import duckdb

    found = (
        duckdb.read_parquet(str(output / "records/*.parquet")).aggregate(f"count(*), sum(hash({columns}))").fetchall()
    )
    return found[0][0], found[0][1]
