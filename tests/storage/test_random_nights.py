"""Random nights against a small model: no committed row is lost, and none is doubled."""

import gzip
import shutil
import tempfile
from itertools import count
from pathlib import Path
from unittest import mock

from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, initialize, rule
from nights import Site, forbidding
from support import cli

NAMES = st.sampled_from(["a.log", "b.log"])
PICK = st.integers(0, 20)


class Nights(RuleBasedStateMachine):
    """Every line is written once, so a row that shows twice has been doubled."""

    @initialize(on_change=st.sampled_from(["replace", "append"]))
    def begin(self, on_change):
        self.folder, self.on_change = Path(tempfile.mkdtemp()), on_change
        self.site, self.numbers = Site(self.folder, "steps"), count()
        self.committed, self.may_be_superseded = set(), set()
        self.forbidden, self.broken = set(), set()
        self.syncs = mock.patch("os.fsync")
        self.syncs.start()

    def teardown(self):
        if hasattr(self, "site"):
            try:
                self.night()
            finally:
                self.syncs.stop()
                shutil.rmtree(self.folder)

    def lines(self, is_bad=False):
        return b"".join(b"row %d%s\n" % (next(self.numbers), tail) for tail in (b"", b" \xe4b" * is_bad))

    def names(self):
        return sorted(str(path.relative_to(self.site.drop)) for path in self.site.drop.rglob("*") if path.is_file())

    def sound(self):
        return [name for name in self.names() if name not in self.forbidden | self.broken]

    def pick(self, number, plain=False):
        names = [name for name in self.sound() if not (plain and name.endswith(".gz"))]
        return names[number % len(names)] if names else None

    def rows_in(self, name):
        data = (self.site.drop / name).read_bytes()
        return set((gzip.decompress(data) if data[:2] == b"\x1f\x8b" else data).decode("cp1252").splitlines())

    def give_up(self, name):
        """What a path held is about to go, and other content may come there."""
        if name in self.names() and name not in self.broken:
            self.may_be_superseded |= self.rows_in(name)
        self.broken.discard(name)
        self.forbidden.discard(name)

    @rule(name=NAMES, is_bad=st.booleans())
    def deliver_or_overwrite(self, name, is_bad):
        self.give_up(name)
        self.site.put({name: self.lines(is_bad)})

    @rule(number=PICK, is_bad=st.booleans())
    def append(self, number, is_bad):
        if name := self.pick(number, plain=True):
            self.site.append(name, self.lines(is_bad))

    @rule(name=NAMES, is_copied=st.booleans())
    def rotate(self, name, is_copied):
        chain = [each for each in self.names() if each.startswith(name)]
        if name not in chain or not set(chain) <= set(self.sound()):
            return
        for turn in (2, 1):
            for suffix in ("", ".gz"):
                if f"{name}.{turn}{suffix}" in chain:
                    self.give_up(f"{name}.{turn + 1}{suffix}")
                    self.site.move(f"{name}.{turn}{suffix}", f"{name}.{turn + 1}{suffix}")
        if is_copied:
            self.site.put({f"{name}.1": (self.site.drop / name).read_bytes(), name: b""})
        else:
            self.site.move(name, f"{name}.1")
            self.site.put({name: self.lines()})

    @rule(number=PICK)
    def compress(self, number):
        if (name := self.pick(number, plain=True)) and f"{name}.gz" not in self.names():
            self.site.pack(name, f"{name}.gz", gzip.compress)

    @rule(number=PICK)
    def move(self, number):
        if (name := self.pick(number)) and "/" not in name:
            self.give_up(f"done/{name}")
            self.site.move(name, f"done/{name}")

    @rule(number=PICK, how=st.sampled_from(["empty", "corrupt", "forbid", "delete", "touch"]))
    def spoil(self, number, how):
        if not (name := self.pick(number)):
            return None
        if how == "touch":
            return self.site.touch(name) if self.rows_in(name) <= self.committed and self.night() else None
        if how == "forbid":
            self.night()  # a copy that can never be read cannot be told from a new file
            self.forbidden.add(name)
            return self.site.touch(name)
        self.give_up(name)
        if how == "delete":
            return (self.site.drop / name).unlink()
        self.broken |= {name} if how == "corrupt" else set()
        return self.site.put({name: gzip.compress(self.lines())[:-8] + bytes(8) if how == "corrupt" else b""})

    @rule()
    def allow(self):
        self.forbidden.clear()

    @rule(command=st.sampled_from([["replay", "--encoding=cp1252"], ["accept"], ["compact"]]))
    def command(self, command):
        if self.site.out.exists():
            assert cli(*command, self.site.out) in (0, 3)
            self.check()

    @rule()
    def a_night(self):
        self.night()

    def night(self):
        with forbidding([self.site.drop / name for name in self.forbidden]):
            self.site.run(encoding="utf-8", on_change=self.on_change)
        rows = self.check()
        assert {row for name in self.sound() for row in self.rows_in(name) if row.isascii()} <= rows
        return True

    def check(self):
        rows, superseded = self.site.texts, self.site.superseded
        assert len(set(rows + superseded)) == len(rows + superseded), "a row is doubled"
        assert self.committed <= set(rows + superseded), "a row is lost"
        assert set(superseded) <= (self.may_be_superseded if self.on_change == "replace" else set())
        self.site.require_consistent()
        self.committed |= set(rows)
        return set(rows)


TestNights = Nights.TestCase
TestNights.settings = settings(max_examples=settings().max_examples // 3, stateful_step_count=30)
