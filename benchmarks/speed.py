"""Times utf8-beam, with default settings, beside tools that are told the encoding."""

import argparse
import json
import shutil
import sys
from dataclasses import dataclass
from pathlib import Path

from .data import large_file, small_files
from .timing import OUR_COMMAND, US, Command, Timing, digest, time_in_turn, time_once

# DuckDB reads GBK and cp1252 only through an extension that it would have to download.
PEERS = {
    "gbk": ["iconv", "pyarrow.csv"],
    "utf-8": ["pyarrow.csv", "DuckDB"],
    "utf-16": ["iconv", "pyarrow.csv", "DuckDB"],
    "cp1252": ["iconv", "pyarrow.csv"],
    "urls": ["DuckDB"],
}


@dataclass
class Bench:
    folder: Path
    megabytes: int
    rounds: int

    @property
    def outputs(self) -> Path:
        return self.folder / "out"

    def lines(self) -> None:
        for kind, peers in PEERS.items():
            self._race(kind, large_file(self.folder, kind, self.megabytes), peers)

    def beam(self) -> None:
        self._race("gbk", large_file(self.folder, "gbk", self.megabytes // 4), ["plain Beam"])

    def dirt(self) -> None:
        kinds = ("gbk", "gbk-bad-lines", "gbk-crlf")
        times = self._ours_on({kind: large_file(self.folder, kind, self.megabytes) for kind in kinds})
        for kind, timing in times.items():
            _show(kind, timing, "" if kind == "gbk" else timing.over(times["gbk"]))

    def table(self) -> None:
        source = large_file(self.folder, "table", self.megabytes // 4)
        self._race("table", source, ["pyarrow.csv"], "时间, 编号, 内容, 网址")

    def memory(self) -> None:
        for kind, sizes in [("gbk", (0.1, 1)), ("table", (0.25, 2.5))]:
            sources = [large_file(self.folder, kind, int(self.megabytes * size)) for size in sizes]
            times = self._ours_on({source.name: source for source in sources})
            for name, timing in times.items():
                _show(name, timing, f"{timing.megabytes / times[sources[0].name].megabytes - 1:+.0%} memory")

    def small(self) -> None:
        self._race("small", small_files(self.folder, 10_000), ["plain Beam"], columns=None)

    def many(self) -> None:
        sources = {f"{count} files": small_files(self.folder, count) for count in (10_000, 100_000)}
        for name, first in self._ours_on(sources).items():
            parts = len(list((self.outputs / name / "records").glob("part-0*")))
            _show(
                name,
                first,
                f"{parts} record parts, report {(self.outputs / name / 'report.html').stat().st_size} bytes",
            )
            again = time_once(self._ours(name, sources[name]))
            _show("unchanged", again, f"{again.seconds / first.seconds:.0%} of the first run")

    def tiny(self) -> None:
        (source := self.folder / "tiny.txt").write_bytes("仓库今天上午已经发货\n".encode("gbk"))
        commands: dict[str, Command] = {"import Beam": [sys.executable, "-c", "import apache_beam"]}
        commands |= {"tiny input": self._ours("tiny input", source), "--help": [OUR_COMMAND, "--help"]}
        times = time_in_turn(commands, self.outputs, 3 * self.rounds)
        extra = times["tiny input"].seconds - times["import Beam"].seconds
        for name, timing in times.items():
            _show(name, timing, f"{extra:+.2f} s on the import" if name == "tiny input" else "")

    def _ours(self, name: str, source: Path) -> Command:
        flags = ["--format", "csv"] if source.name.startswith("table") else []
        return [OUR_COMMAND, "run", source, "--output", self.outputs / name, *flags]

    def _ours_on(self, sources: dict[str, Path]) -> dict[str, Timing]:
        return time_in_turn({name: self._ours(name, path) for name, path in sources.items()}, self.outputs, self.rounds)

    def _race(self, kind: str, source: Path, peers: list[str], columns: str | None = "text") -> None:
        script = Path(__file__).with_name("peers.py")
        commands = {US: self._ours(US, source)}
        for peer in peers:
            commands[peer] = [sys.executable, script, peer, kind, source, self.outputs / peer / "records/0.parquet"]
        times = time_in_turn(commands, self.outputs, self.rounds)
        summary = json.loads((self.outputs / US / "summary.json").read_bytes())
        # A peer that is told one encoding for mixed files writes garbage, so there is nothing to compare.
        disagree = columns and len({digest(self.outputs / name, columns) for name in commands}) > 1
        if disagree or summary["dead_letters"]:
            sys.exit(f"{source.name}: the outputs in {self.outputs} differ, or ours has dead letters")
        print(source.name + (": the outputs agree" if columns else ""))
        for name, timing in times.items():
            ratio = "" if name == US else timing.over(times[US])
            _show(name, timing, f"{summary['bytes']['input'] / 1e6 / timing.seconds:4.0f} MB/s  {ratio}")


def _show(name: str, timing: Timing, remark: str) -> None:
    print(f"  {name:16} {timing}  {remark}", flush=True)


def main() -> None:
    parts = ["lines", "beam", "dirt", "table", "memory", "small", "many", "tiny"]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", nargs="+", choices=parts, default=parts)
    parser.add_argument("--megabytes", type=int, default=2000, help="the size of the line files; others scale with it")
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--folder", type=Path, default=Path("build/bench"), help="needs 25 GB at the default size")
    given = parser.parse_args()
    bench = Bench(given.folder.absolute(), given.megabytes, given.rounds)
    bench.folder.mkdir(parents=True, exist_ok=True)
    for part in given.only:
        print(f"\n== {part}", flush=True)
        getattr(bench, part)()
        shutil.rmtree(bench.outputs)


if __name__ == "__main__":
    main()
