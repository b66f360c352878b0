"""Which file is this? Equal bytes are never enough, and related names with equal bytes are never read twice."""

import gzip
import shutil

import pytest
from nights import Site, tarred, zipped
from support import table

MAY = b"".join(b"may %d\n" % day for day in range(1, 400))
ROWS = sorted(MAY.decode().splitlines())


@pytest.fixture
def site(tmp_path):
    return Site(tmp_path, "steps")


def sources(site):
    return sorted({row["source_file"].removeprefix(f"{site.drop}/") for row in table(site.out)})


@pytest.mark.parametrize(
    ("first", "second"),
    [("stock-0101.csv", "stock-0102.csv"), ("acme/sales.csv", "bolt/sales.csv"), ("data.001", "data.002")],
)
@pytest.mark.parametrize("more", [b"", b"%42\n"])
def test_a_file_that_starts_with_a_deleted_one_is_new_and_has_its_own_rule(site, first, second, more):
    rules = [{"path": first, "percent": "all"}]
    site.put({first: b"%41\n"})
    site.run(rules=rules)
    (site.drop / first).unlink()
    site.put({second: b"%41\n" + more})
    site.run(rules=rules)
    assert (sources(site), site.texts) == ([first, second], sorted(["A", "%41", *more.decode().split()]))


def test_a_file_that_now_has_what_another_had_is_read(site):
    site.put({"berlin/prices.csv": b"5\n", "paris/prices.csv": b"6\n"})
    site.run()
    site.put({"berlin/prices.csv": b"7\n", "paris/prices.csv": b"5\n"})
    site.run()
    assert ([row["text"] for row in table(site.out)], site.superseded) == (["7", "5"], ["5", "6"])


COPIES = {
    "done/may.csv": MAY,
    "Archive/2027/may.csv": MAY,
    "archive/may-20270101.csv.gz": gzip.compress(MAY),
    "may (1).csv": MAY,
    "may - Copy.csv": MAY,
    "may - Kopie (2).csv": MAY,
    "may.csv.gz": gzip.compress(MAY),
    "may.zip": zipped({"may.csv": MAY}),
    "all.tar": tarred({"may.csv": MAY, "empty": b""}),
    "2027-01.tar.gz": gzip.compress(tarred({"./may.csv": MAY, "empty": b""})),
}


@pytest.mark.parametrize("on_change", ["replace", "append"])
@pytest.mark.parametrize("original", ["deleted", "kept", "as new as the copy"])
@pytest.mark.parametrize("copy", COPIES)
def test_a_copy_is_not_read(site, copy, original, on_change):
    site.put({"may.csv": MAY})
    if original != "as new as the copy":
        site.run(on_change=on_change)
    if original == "deleted":
        (site.drop / "may.csv").unlink()
    site.put({copy: COPIES[copy]})
    site.run(on_change=on_change)
    assert (site.texts, sources(site), site.summary["repeats"]) == (ROWS, ["may.csv"], {})
    assert site.summary["files_moved"] + site.summary["files_copied"] == 1 or copy.endswith((".tar", ".tar.gz"))
    (site.drop / "may.csv").unlink(missing_ok=True)
    for settings in ({}, {"repair": True}):
        assert (site.run(on_change=on_change, **settings), site.texts, site.superseded) == (0, ROWS, [])
    site.require_consistent()


@pytest.mark.parametrize("archive", ["deleted", "kept", "as new as its files"])
@pytest.mark.parametrize("folder", ["", "export/"])
def test_an_archive_that_is_unpacked_in_place(site, archive, folder):
    members = {"a.csv": b"a\n", "sub/b.csv": b"b\n"}
    site.put({"export.zip": zipped(members)})
    if archive != "as new as its files":
        site.run()
    if archive == "deleted":
        (site.drop / "export.zip").unlink()
    site.put({folder + name: data for name, data in members.items()})
    assert (site.run(), site.run(), site.texts, site.superseded) == (0, 0, ["a", "b"], [])


def test_a_rule_reaches_a_file_of_which_only_the_copy_is_left(site):
    site.put({"export.zip": zipped({"a.csv": b"%41\n"})})
    site.run()
    site.put({"a.csv": b"%41\n"})
    site.run()
    (site.drop / "export.zip").unlink()
    assert (site.run(percent="all"), site.texts, site.superseded) == (0, ["A"], ["%41"])


def test_each_days_archive_is_a_delivery_even_if_a_member_is_the_same(site):
    for day in "123":
        shutil.rmtree(site.drop)
        site.put({f"2027010{day}.zip": zipped({"status": b"OK\n", "rows": day.encode()})})
        site.run()
    assert site.texts == ["1", "2", "3", "OK", "OK", "OK"]


@pytest.mark.parametrize("is_first_night", [False, True])
@pytest.mark.parametrize("written", [0, 12, 400, -4])
def test_a_half_written_gzip_beside_its_log(site, written, is_first_night):
    if not is_first_night:
        site.put({"app.log": MAY[:70]})
        site.run()
    site.put({"app.log": b"new\n", "app.log.1": MAY, "app.log.1.gz": gzip.compress(MAY)[:written]})
    assert (site.run(), site.texts) == (0, [*ROWS, "new"])
    site.pack("app.log.1", "app.log.1.gz", gzip.compress)
    assert (site.run(), site.texts, table(site.out, "dead_letters")) == (0, [*ROWS, "new"], [])


@pytest.mark.parametrize("copied", [30, 70, 500, len(MAY)])
def test_a_log_that_is_seen_between_its_copy_and_its_truncation(site, copied):
    site.put({"app.log": MAY[:61]})
    site.run()
    site.put({"app.log": MAY, "app.log.1": MAY[:copied]})
    assert (site.run(), site.texts) == (0, ROWS)
    site.put({"app.log": b"new\n"} | ({"app.log.1": MAY} if copied < len(MAY) else {}))
    assert (site.run(), site.texts, site.superseded) == (0, [*ROWS, "new"], [])


@pytest.mark.parametrize(
    "rotated",
    ["app.1.log", "app.log-20270101", "app-2027-01-01.log", "app.log.old", "rotated/app.log.1", "old/app.log"],
)
def test_a_log_gains_its_last_lines_and_is_rotated(site, rotated):
    site.put({"app.log": b"one\n"})
    site.run()
    site.put({rotated: b"one\ntwo\n", "app.log": b"three\n"})
    assert (site.run(), site.texts, site.superseded, site.summary["records"]) == (0, ["one", "three", "two"], [], 2)


@pytest.mark.parametrize("pack", [tarred, zipped, lambda members: gzip.compress(tarred(members))])
def test_a_member_is_known_as_a_loose_file_is(site, pack):
    site.put({"all": pack({"a": b"a1\n", "b": b"b1\n"})})
    site.run()
    parts = site.parts
    site.put({"all": pack({"new": b"n1\n", "a": b"a1\na2\n", "b": b"b1\n"})})
    assert (site.run(), site.summary["records"], site.parts.items() > parts.items()) == (0, 2, True)
    site.put({"all": pack({"new": b"b1\n", "a": b"a1\na2\n", "b": b"n1\n"})})
    assert (site.run(), [row["text"] for row in table(site.out)]) == (0, ["a1", "a2", "n1", "b1"])
    assert site.superseded == ["b1", "n1"]
    site.require_consistent()


def test_a_tar_of_one_member_that_gains_another_under_append(site):
    for members in ({"a": b"a\n"}, {"a": b"a\n", "b": b"b\n"}, {"b": b"b\n"}):
        site.put({"all.tar": tarred(members)})
        site.run(on_change="append")
    assert (site.texts, site.superseded) == (["a", "b"], [])


@pytest.mark.parametrize("seen", [[1, 2, 3], [1, 3], [2, 3], [3]])
@pytest.mark.parametrize("versions", [[b"1\n", b"2\n", b"3\n"], [b"1\n", b"1\n2\n", b"1\n2\n3\n"]])
def test_tar_adds_newer_copies_of_a_member(site, versions, seen):
    for count in [*seen, 3]:
        site.put({"all.tar": tarred([("other", b"x\n"), *(("a", data) for data in versions[:count])])})
        assert (site.run(), site.texts) == (0, [*versions[count - 1].decode().split(), "x"])
        site.require_consistent()
    assert set(site.texts + site.superseded) == {"1", "2", "3", "x"}


def test_a_newer_copy_that_has_only_grown_is_read_on_under_append(site):
    for count in (1, 2, 3, 3):
        site.put({"all.tar": tarred([("a", b"1\n2\n3\n"[: 2 * length]) for length in range(1, count + 1)])})
        site.run(on_change="append")
    assert (site.texts, site.superseded) == (["1", "2", "3"], [])


def test_joined_tars_keep_members_of_one_name(site):
    site.put({"all.tar": tarred({"a": b"1\n"}) + tarred({"a": b"2\n"})})
    assert (site.run(), site.texts) == (0, ["1", "2"])


@pytest.mark.parametrize("on_repeat", ["read", "skip"])
def test_on_repeat(site, on_repeat):
    site.put({"monday": MAY, "tuesday.gz": gzip.compress(MAY)})
    site.run(on_repeat=on_repeat)
    site.put({"wednesday.zip": zipped({"x": MAY, "y": b"new\n"})})
    site.run(on_repeat=on_repeat)
    assert site.texts == sorted(ROWS * (3 if on_repeat == "read" else 1) + ["new"])
    named = site.summary["repeats" if on_repeat == "read" else "copies"]
    assert named == {f"{site.drop}/wednesday.zip!/x": str(site.drop / "monday")}


def test_on_repeat_skip_reads_a_file_whose_twin_is_overwritten_that_night(site):
    site.put({"berlin": b"5\n"})
    site.run(on_repeat="skip")
    site.put({"berlin": b"6\n", "paris": b"5\n"})
    assert (site.run(on_repeat="skip"), site.texts) == (0, ["5", "6"])
