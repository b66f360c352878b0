"""What a later night costs, in processor time, beside what the same work costs in an empty output."""

import shlex
import shutil
import statistics
import sys
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path

from .shapes import SHAPES, small_files, write
from .timing import Timing

Row = tuple[str, ...]

_NEW_FILES, _FILES_IN_A_FOLDER = 100, 10_000
_BANNER = b"This export is for the addressee alone.\n" * 110  # over 4 KB


@dataclass
class Nights:
    folder: Path
    scale: float
    """1 gives the sizes that the docs state."""
    rounds: int
    seed: int
    limit: int

    def rows(self) -> Iterator[Row]:
        yield "Tonight", "Processor time", "Compared with", "Times as long", "Memory"
        yield from self._many_held()
        yield self._one_more_line()
        yield self._twice_as_many("Tables with distinct headers", self._distinct_headers)
        yield self._twice_as_many("Files with the same first 4 KB, all rewritten", self._same_start)
        yield self._nightly_replay()

    def _many_held(self) -> Iterator[Row]:
        held, made = self.folder / "held", 0
        for count in (round(200_000 * self.scale), round(1_000_000 * self.scale)):
            for number in range(made, count):
                (folder := held / f"{number // _FILES_IN_A_FOLDER:03}").mkdir(parents=True, exist_ok=True)
                (folder / f"orders-{number}.log").write_bytes(b"order %d was sent\n" % number)
            made = count
            self._run(Timing(self.folder), held, "--output", "many")
            for where, inputs in (("gone from the inputs", []), ("still among the inputs", [held])):
                later, first = Timing(self.folder), Timing(self.folder)
                for _ in range(self.rounds):
                    new = self._new_files()
                    self._run(later, *inputs, new, "--output", "many")
                    self._run(first, new, "--output", f"{new}-alone")
                yield _row(f"{_NEW_FILES} new files; {count:,} held, {where}", later, "an empty output", first)
        shutil.rmtree(held)

    def _new_files(self) -> Path:
        night = len(list(self.folder.glob("new-*")))
        (folder := self.folder / f"new-{night}").mkdir()
        for name, data in small_files(_NEW_FILES, 20, self.seed + night):
            (folder / name).write_bytes(data)
        return folder

    def _one_more_line(self) -> Row:
        log, size = write(SHAPES["log-gbk"], self.folder, 1500 * self.scale, self.seed)
        first, later = Timing(self.folder), Timing(self.folder)
        for _ in range(self.rounds):
            self._run(first, log, "--output", "log", "--overwrite")
            with log.open("ab") as file:
                file.write("仓库今天上午已经发货\n".encode("gbk"))
            self._run(later, log, "--output", "log")
        log.unlink()
        return _row(f"A log of {size / 1e9:.1f} GB gains a line", later, "its first reading", first)

    def _twice_as_many(self, what: str, night: Callable[[Path, int, Timing], None]) -> Row:
        count = max(2, round(3000 * self.scale))
        half, whole = Timing(self.folder), Timing(self.folder)
        for _ in range(self.rounds):
            for timing, files in ((half, count // 2), (whole, count)):
                (drop := self.folder / "drop").mkdir()
                night(drop, files, timing)
                shutil.rmtree(drop)
                shutil.rmtree(self.folder / "out")
        return _row(f"{what}: {count:,}", whole, "half as many", half)

    def _distinct_headers(self, drop: Path, count: int, timing: Timing) -> None:
        for number in range(count):
            (drop / f"{number}.csv").write_bytes(b"id,name,value_%d\n1,Ann,5\n2,Bob,7\n" % number)
        self._run(timing, drop, "--output", "out", "--format", "csv")

    def _same_start(self, drop: Path, count: int, timing: Timing) -> None:
        for night, timed in enumerate((Timing(self.folder), timing)):
            for number in range(count):
                (drop / f"{number}.log").write_bytes(_BANNER + b"%d %s\n" % (night, b"x" * number))
            self._run(timed, drop, "--output", "out")

    def _nightly_replay(self) -> Row:
        nights = [Timing(self.folder) for _ in range(max(6, round(40 * self.scale)))]
        for timing in nights:
            with (self.folder / "app.log").open("ab") as log:
                log.write((b"a sound line\n" * 50 + "Größe\n".encode("cp1252")) * 1000)
            self._run(timing, "app.log", "--output", "replayed", "--encoding", "utf-8")
            timing.run(_command("replay", "replayed", "--encoding", "cp1252"), self.limit)
        early, late = (
            Timing(self.folder, processor=[sum(night.processor) for night in some], megabytes=some[-1].megabytes)
            for some in (nights[1:4], nights[-3:])
        )
        return _row(f"A growing log is read and replayed: night {len(nights)}", late, "night 3", early)

    def _run(self, timing: Timing, *arguments: object) -> None:
        timing.run(_command("run", *arguments), self.limit)


def _command(*arguments: object) -> str:
    return shlex.join(map(str, [Path(sys.executable).with_name("utf8-beam"), *arguments]))


def _row(what: str, timing: Timing, other: str, others: Timing) -> Row:
    seconds, other_seconds = statistics.median(timing.processor), statistics.median(others.processor)
    ratio = statistics.median(mine / theirs for mine, theirs in zip(timing.processor, others.processor, strict=True))
    return what, f"{seconds:.2f} s", f"{other}: {other_seconds:.2f} s", f"{ratio:.2f}", f"{timing.megabytes:.0f} MB"
