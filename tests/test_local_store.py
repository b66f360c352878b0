import errno
import glob
import itertools
import os
from unittest import mock

import pytest
from support import write_files
from utf8_beam.storage.stores import open_each
from utf8_beam.storage.stores.base import UNLISTABLE, is_lasting
from utf8_beam.storage.stores.finding import find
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
