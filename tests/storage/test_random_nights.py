"""Random nights through the real graph, against a small model of what was delivered.

After each job the output's three promises are checked: no committed row has changed, only what is new was read, and a
warehouse that follows by the documented SQL equals records/.
"""

import gzip
import json
import shutil
import tempfile
from collections import Counter
from dataclasses import dataclass, field
from itertools import count
from pathlib import Path
from unittest import mock

import apache_beam as beam
from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, initialize, precondition, rule
from nights import Site, Warehouse, after, forbidding, tarred, while_reading, zipped
from support import cli, table

LOGS = st.sampled_from(["a.log", "b.log"])
ARCHIVES = st.sampled_from(["all.tar", "all.zip"])
PICK = st.integers(0, 20)


@dataclass(eq=False)
class Delivery:
    """What one file or member holds, whatever becomes of its name."""

    lines: list
    seen: int = 0
    """How many of its lines a run has had the chance to read."""
    may_be_superseded: bool = False

    @property
    def data(self):
        return "".join(f"{line}\n" for line in self.lines).encode("cp1252")


@dataclass
class File:
    members: dict = field(default_factory=dict)
    """A loose file has the one member ""."""
    is_spoilt: bool = False


class Nights(RuleBasedStateMachine):
    through = "command"

    @initialize(on_change=st.sampled_from(["replace", "append"]))
    def begin(self, on_change):
        self.folder, self.on_change = Path(tempfile.mkdtemp()), on_change
        self.site, self.numbers = Site(self.folder, self.through), count()
        self.warehouse = Warehouse(self.site.out)
        self.files, self.deliveries, self.forbidden = {}, [], set()
        self.committed, self.replays = {}, set()
        self.syncs = mock.patch("os.fsync")
        self.syncs.start()

    def teardown(self):
        if hasattr(self, "site"):
            try:
                self.night()
                self.warehouse.require_follows()
            finally:
                self.syncs.stop()
                shutil.rmtree(self.folder)

    def lines(self, is_bad=False):
        return [f"row {next(self.numbers)}{tail}" for tail in ("", " äb" * is_bad)]

    def deliver(self, lines):
        self.deliveries.append(delivery := Delivery(list(lines)))
        return delivery

    def write(self, name):
        members = {member: delivery.data for member, delivery in self.files[name].members.items()}
        if "" in members:
            self.site.put({name: gzip.compress(members[""]) if name.endswith(".gz") else members[""]})
        else:
            self.site.put({name: (tarred if name.endswith(".tar") else zipped)(members)})

    def give_up(self, name):
        """What a path held is about to go, and other content may come there."""
        for delivery in self.files.pop(name, File()).members.values():
            delivery.may_be_superseded = True
        self.forbidden.discard(name)

    def rename(self, name, to):
        self.give_up(to)
        self.files[to] = self.files.pop(name)
        self.site.move(name, to)

    def sound(self):
        return sorted(name for name, file in self.files.items() if not file.is_spoilt and name not in self.forbidden)

    def pick(self, number, is_wanted=lambda name: True):
        names = [name for name in self.sound() if "" in self.files[name].members and is_wanted(name)]
        return names[number % len(names)] if names else None

    @rule(name=LOGS, is_bad=st.booleans())
    def deliver_or_overwrite(self, name, is_bad):
        self.give_up(name)
        self.files[name] = File({"": self.deliver(self.lines(is_bad))})
        self.write(name)

    @rule(number=PICK)
    def deliver_the_same_under_another_name(self, number):
        if name := self.pick(number):
            other = f"partner-{next(self.numbers)}/export.txt"
            self.files[other] = File({"": self.deliver(self.files[name].members[""].lines)})
            self.write(other)

    @rule()
    def rotate_a_log_that_always_says_the_same(self):
        for turn in (2, 1, 0):
            if (name := f"ok.log.{turn}".removesuffix(".0")) in self.files:
                self.rename(name, f"ok.log.{turn + 1}")
        self.files["ok.log"] = File({"": self.deliver(["OK"])}, is_spoilt=False)
        self.write("ok.log")
        self.night()

    @rule(number=PICK, is_bad=st.booleans())
    def append(self, number, is_bad):
        if name := self.pick(number, lambda name: not name.endswith(".gz") and not name.startswith("ok")):
            self.files[name].members[""].lines += self.lines(is_bad)
            self.write(name)

    @rule(name=LOGS, is_copied=st.booleans())
    def rotate(self, name, is_copied):
        chain = [each for each in self.files if each.startswith(name)]
        if name not in chain or not set(chain) <= set(self.sound()) or f"{name}.gz" in chain:
            return
        for turn in (2, 1):
            for suffix in ("", ".gz"):
                if f"{name}.{turn}{suffix}" in chain:
                    self.rename(f"{name}.{turn}{suffix}", f"{name}.{turn + 1}{suffix}")
        if is_copied:
            self.files[f"{name}.1"] = self.files.pop(name)
            self.write(f"{name}.1")
        else:
            self.rename(name, f"{name}.1")
        self.files[name] = File({"": self.deliver([] if is_copied else self.lines())})
        self.write(name)

    @rule(name=LOGS, when=st.sampled_from(["make_shortlist", "make_plan", "reading"]), is_copied=st.booleans())
    def rotate_in_mid_run(self, name, when, is_copied):
        if any(each.startswith(f"{name}.3") for each in self.files):
            return  # its rows may or may not be read before it is overwritten
        pending = [lambda: self.rotate(name, is_copied)]

        def once():
            while pending:
                pending.pop()()

        with while_reading(once) if when == "reading" else after(when, once):
            self.run()
        self.check_rows()
        self.night()

    @rule(number=PICK, is_seen_half_written=st.booleans())
    def compress(self, number, is_seen_half_written):
        name = self.pick(number, lambda name: not name.endswith(".gz") and not name.startswith("ok"))
        if not name or f"{name}.gz" in self.files:
            return
        if is_seen_half_written:
            self.site.put({f"{name}.gz": gzip.compress((self.site.drop / name).read_bytes(), 0)[:-12]})
            self.night()
        self.files[f"{name}.gz"] = self.files.pop(name)
        self.site.pack(name, f"{name}.gz", gzip.compress)

    @rule(number=PICK, how=st.sampled_from(["move", "copy and delete", "copy, run and delete"]))
    def file_away(self, number, how):
        if not (name := self.pick(number, lambda name: name in ("a.log", "b.log"))):
            return
        if how == "move":
            self.rename(name, f"done/{name}")
            return
        self.give_up(f"done/{name}")
        self.site.put({f"done/{name}": (self.site.drop / name).read_bytes()})
        if how == "copy, run and delete":
            self.night()
        self.files[f"done/{name}"] = self.files.pop(name)
        (self.site.drop / name).unlink()
        self.night()  # only a file that a run has seen there can be known to grow there

    @rule(archive=ARCHIVES, member=st.sampled_from("xy"), how=st.sampled_from(["put", "grow", "drop", "swap"]))
    def change_an_archive(self, archive, member, how):
        members = self.files.setdefault(archive, File()).members
        if how == "swap" and members.keys() >= {"x", "y"} and all(each.seen for each in members.values()):
            for delivery in members.values():
                delivery.may_be_superseded = True
            members["x"], members["y"] = (self.deliver(members[name].lines) for name in "yx")
            self.write(archive)
            self.night()
            return
        if how == "grow" and member in members:
            members[member].lines += self.lines()
        else:
            if member in members:
                members.pop(member).may_be_superseded = True
            if how != "drop" or not members:
                members[member] = self.deliver(self.lines())
        self.write(archive)

    @rule(number=PICK)
    def bundle(self, number):
        if name := self.pick(number, lambda name: name in ("a.log", "b.log")):
            self.night()
            archive = f"bundle-{next(self.numbers)}.tar"
            self.files[archive] = File({name: self.files.pop(name).members[""]})
            self.write(archive)
            (self.site.drop / name).unlink()

    @rule(number=PICK, how=st.sampled_from(["empty", "corrupt", "forbid", "delete", "touch"]))
    def spoil(self, number, how):
        if not (name := self.pick(number, lambda name: not name.startswith("ok"))):
            return
        if how in ("touch", "forbid"):
            self.night()  # a file that moves and changes its time, or cannot be read, cannot be told from a new one
            self.forbidden |= {name} if how == "forbid" else set()
            self.site.touch(name)
            self.night()
            return
        self.give_up(name)
        if how == "delete":
            (self.site.drop / name).unlink()
        else:
            self.files[name] = File(is_spoilt=True)
            self.site.put({name: gzip.compress(b"never read\n")[:-8] + bytes(8) if how == "corrupt" else b""})

    @rule()
    def allow(self):
        self.forbidden.clear()

    @precondition(lambda self: self.committed)
    @rule(command=st.sampled_from([["replay", "--encoding=cp1252"], ["accept"], ["compact"]]))
    def command(self, command):
        assert cli(*command, self.site.out) in (0, 3)
        if command[0] == "replay":
            self.replays.add(self.site.summary["commit"])
        self.check_rows()

    @precondition(lambda self: self.committed)
    @rule()
    def load(self):
        self.warehouse.require_follows()

    @rule()
    def a_night(self):
        self.night()

    def run(self, **settings):
        with forbidding([self.site.drop / name for name in self.forbidden]):
            self.site.run(encoding="utf-8", on_change=self.on_change, **settings)

    def night(self):
        parts, before = self.site.parts, len(self.committed)
        self.run()
        for name in self.sound():
            for delivery in self.files[name].members.values():
                delivery.seen = len(delivery.lines)
        assert self.check_rows() == Counter(line for each in self.deliveries for line in each.lines[: each.seen])
        summary = self.site.summary
        assert summary["records"] == len(self.committed) - before, "a row was read twice"
        assert summary["rows_removed"] or self.site.parts.items() >= parts.items(), "an earlier part was touched"

    def check_rows(self):
        """Return every line that has been taken in, as a record or as a dead letter."""
        out = self.site.out
        records, superseded = table(out), table(out, "superseded")
        rows = {key_of(row): row["text"] for row in records + superseded}
        assert rows.items() >= self.committed.items(), "a committed row has changed or is lost"
        self.committed = rows
        self.site.require_consistent()
        may_go = (each for each in self.deliveries if each.may_be_superseded and self.on_change == "replace")
        assert Counter(row["text"] for row in superseded) <= Counter(line for each in may_go for line in each.lines)
        gone = table(out, "superseded_letters")
        letters = table(out, "dead_letters") + [each for each in gone if each["removed_commit"] not in self.replays]
        lines = (each["raw"].decode("cp1252") for each in letters if each["reason"] == "invalid_bytes")
        found = Counter(rows.values()) + Counter(lines)
        assert found <= Counter(line for each in self.deliveries for line in each.lines), "a row is doubled"
        return found


def key_of(row):
    return row["source_file"], row["source_offset"], row["added_commit"]


def with_length(row):
    return beam.Row(**row._asdict(), length=len(row.text))


class Sink(beam.DoFn):
    """Keeps all that it is given, and may then fail."""

    def __init__(self, path, fails):
        self.path, self.fails = path, fails

    def process(self, row):
        with open(self.path, "a") as file:
            print(json.dumps([row.source_file, row.source_offset, row.text]), file=file)

    def finish_bundle(self):
        if self.fails:
            raise ConnectionError("the sink is down")


class NightsWithASink(Nights):
    through = "transform"

    def run(self, fails=False):
        sink = beam.ParDo(Sink(str(self.folder / "sink"), fails))
        super().run(process=beam.Map(with_length), sink=sink)

    @precondition(lambda self: self.committed)
    @rule()
    def a_night_when_the_sink_fails(self):
        before = self.site.summary["commit"]
        try:
            self.run(fails=True)
        except (ConnectionError, RuntimeError) as error:
            assert "the sink is down" in str(error)
        assert self.site.summary["commit"] == before

    def night(self):
        super().night()
        sink = self.folder / "sink"
        sunk = {tuple(json.loads(line)) for line in sink.read_text().splitlines()} if sink.exists() else set()
        rows = table(self.site.out) + table(self.site.out, "superseded")
        passed = [row for row in rows if row["added_commit"] not in self.replays]
        assert {(row["source_file"], row["source_offset"], row["text"]) for row in passed} <= sunk
        assert [row["length"] for row in passed] == [len(row["text"]) for row in passed]
        deliveries = Counter(line for each in self.deliveries for line in each.lines)
        assert Counter(text for _, _, text in sunk) <= deliveries, "a row came again under another name or offset"


TestNights, TestNightsWithASink = Nights.TestCase, NightsWithASink.TestCase
TestNights.settings = settings(max_examples=settings().max_examples // 6, stateful_step_count=25)
TestNightsWithASink.settings = settings(max_examples=settings().max_examples // 12, stateful_step_count=20)
