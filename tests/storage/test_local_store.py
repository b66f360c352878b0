import errno
import fnmatch
import glob
import itertools
import ntpath
import os
import re
import sys
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace
from unittest import mock

import pytest
from support import cli, table, texts, write_files
from utf8_beam.decoding.core.errors import SettingsError
from utf8_beam.storage.core.patterns import glob_regex
from utf8_beam.storage.stores import open_each
from utf8_beam.storage.stores.base import UNLISTABLE, is_lasting
from utf8_beam.storage.stores.finding import absolute, find
from utf8_beam.storage.stores.local import LocalStore

NAMES = ["a.log", "b.txt", ".hidden.log", "x/a.log", "x/y/c.log", "x/.git/d.log", "z.log/e"]
store = LocalStore()


@pytest.fixture
def drop(tmp_path):
    return write_files(tmp_path / "drop", dict.fromkeys(NAMES, b"1\n"))


@pytest.mark.parametrize("pattern", ["*.log", "**/*.log", "*/a.log", "**", "x/**/c.*", ".*", "[ab].*", "?/*/*", "no/*"])
def test_patterns_match_as_pythons_do(drop, pattern):
    expected = {file.path for path in glob.glob(f"{drop}/{pattern}", recursive=True) for file in find(path)}
    assert {file.path for file in find(f"{drop}/{pattern}")} == expected


def test_one_step_of_a_glob_matches_as_in_fnmatch():
    names = [*"abc-![]^\\\n", "ab", "[]", "[!]", "[a", "a]"]
    for length in range(6):
        for pattern in map("".join, itertools.product("ac-![]*", repeat=length)):
            matches = re.compile(glob_regex(pattern), re.DOTALL).fullmatch
            assert list(filter(matches, names)) == [name for name in names if fnmatch.fnmatchcase(name, pattern)], (
                pattern
            )


@pytest.mark.parametrize("call", ["stat", "lstat", "scandir"])
@pytest.mark.parametrize("given", ["", "/a.log", "/**/*.log", "/*/a.log"])
def test_a_failed_look_is_never_taken_for_absence(drop, call, given):
    (drop / "link.log").symlink_to("x/a.log")
    real, expected = getattr(os, call), find(f"{drop}{given}")
    for at in itertools.count():
        calls = itertools.count()

        def failing(*arguments, calls=calls, at=at, **options):
            if next(calls) == at:
                raise OSError(errno.EIO, "Input/output error")
            return real(*arguments, **options)

        try:
            with mock.patch.object(os, call, failing):
                found = find(f"{drop}{given}")
        except OSError as error:
            assert not is_lasting(error)
        else:
            assert (found, next(calls) <= at) == (expected, True)
            break


@pytest.mark.parametrize("given", ["via", "via/**/*", "via/*"])
def test_links_are_resolved_and_never_followed_in_circles(tmp_path, given):
    drop = write_files(tmp_path / "drop", {"a": b"1\n", "x/b": b"2\n"})
    for link, target in {"via": "drop", "drop/latest": "x/b", "drop/x/up": ".."}.items():
        (tmp_path / link).symlink_to(target)
    found = {os.path.relpath(file.path, tmp_path): file.real for file in find(f"{tmp_path}/{given}")}
    assert found == {"via/a": f"{drop}/a", "via/latest": f"{drop}/x/b", "via/x/b": f"{drop}/x/b"}
    assert [file.real for name in ("drop/a", "via/a") for file in find(f"{tmp_path}/{name}")] == [None, f"{drop}/a"]


@pytest.mark.parametrize("target", ["nowhere", "link"])
def test_a_dead_link_is_listed_and_fails_lastingly(tmp_path, target):
    (tmp_path / "link").symlink_to(target)
    (file,) = find(str(tmp_path))
    ((_, opening),) = open_each([file])
    with pytest.raises(OSError) as failure, opening:
        pass
    assert (file.version, is_lasting(failure.value)) == (UNLISTABLE, True)


def test_many_moves_sync_each_folder_once_and_name_what_was_missing(drop):
    moves = [(f"{drop}/{name}", f"{drop}/to/{name}") for name in ("a.log", "gone", "b.txt")]
    with mock.patch("os.fsync") as fsync:
        assert store.move_all(moves) == [moves[1]]
    assert (fsync.call_count, store.folders(f"{drop}/to")) == (1, {"a.log", "b.txt"})


def unsupported(*_):
    raise OSError(errno.ENOTSUP, "Operation not supported")


def test_without_hard_links_just_one_of_many_rivals_creates_a_file(tmp_path):
    def create(rival, path):
        return store.create_if_absent(path, b"%d" % rival, f"{tmp_path}/scratch/{rival}/record")

    write_files(tmp_path, {"commits/.0.left-by-a-crash": b"?"})
    with mock.patch("os.link", unsupported), mock.patch("os.fsync"), ThreadPoolExecutor(4) as rivals:
        for number in range(40):
            path = f"{tmp_path}/commits/{number}"
            won = list(rivals.map(create, range(4), [path] * 4))
            assert (sum(won), store.read(path)) == (1, b"%d" % won.index(True))
    assert store.folders(f"{tmp_path}/commits") == set(map(str, range(40)))


def test_a_rival_that_commits_between_our_last_look_and_our_rename_wins(tmp_path):
    path, real = f"{tmp_path}/record", os.replace

    def overtaken(*arguments):
        with mock.patch("os.replace", real):
            store.create_if_absent(path, b"theirs", f"{tmp_path}/b/scratch")
        real(*arguments)

    with mock.patch("os.link", unsupported), mock.patch("os.replace", overtaken):
        assert not store.create_if_absent(path, b"ours", f"{tmp_path}/a/scratch")
    assert store.read(path) == b"theirs"


def two_nights(drop, out):
    """The output lies in the input, and the second night replaces a file that shares a part."""
    write_files(drop, {"a": b"a1\n", "sub/b": b"b1\n"})
    assert cli("run", drop, "--output", out) == 0
    write_files(drop, {"sub/b": b"b, again\n"})
    assert cli("run", drop, f"{drop}/**/b", "--output", out) == 0
    assert [(row["source_file"], row["text"]) for row in table(out)][:1] == [(f"{drop}/a", "a1")]
    assert (texts(out), (out / "_SUCCESS").exists()) == (["a1", "b, again"], True)


def test_runs_commit_without_hard_links(tmp_path):
    with mock.patch("os.link", unsupported):
        two_nights(tmp_path, tmp_path / "out")


def test_runs_commit_under_windows_path_rules(tmp_path, monkeypatch):
    """Our modules see ntpath, so any path that they leave with a backslash names another file here."""
    paths = SimpleNamespace(**vars(ntpath) | {"realpath": lambda path, strict=False: ntpath.abspath(path)})
    windows = SimpleNamespace(**vars(os) | {"path": paths, "sep": "\\"})
    for name, module in list(sys.modules.items()):
        if name.startswith("utf8_beam.") and hasattr(module, "os"):
            monkeypatch.setattr(module, "os", windows)
    monkeypatch.chdir(tmp_path)
    assert absolute("C:\\drop\\..\\in") == "C:/in"
    two_nights(tmp_path, tmp_path / "out")
    assert not list(tmp_path.rglob("*\\*"))


def test_a_file_system_that_cannot_rename_is_refused(tmp_path):
    store.require_commits(f"{tmp_path}/probe")
    assert not list(tmp_path.iterdir())
    with mock.patch("os.replace", unsupported), pytest.raises(SettingsError, match="cannot rename"):
        store.require_commits(f"{tmp_path}/probe")


def test_a_pattern_may_lead_through_a_link_to_its_own_folder(drop):
    (drop / "x/current").symlink_to(".")
    assert [file.real for file in find(f"{drop}/*/current/*.log")] == [f"{drop}/x/a.log"]
