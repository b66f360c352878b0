"""What a rerun does with files that rotate, move, grow, or come back other than they were."""

import bz2
import gzip
import os
import shutil

import pytest
from nights import Site, forbidding, while_reading, zipped
from support import cli, sizes, table


@pytest.fixture(params=["command", "transform"])
def site(tmp_path, request):
    return Site(tmp_path, request.param)


@pytest.fixture
def quick(tmp_path):
    return Site(tmp_path, "steps")


@pytest.mark.parametrize("grows", [False, True])
def test_rotating_logs_give_every_day_once(site, grows):
    expected = []
    for day in range(1, 7):
        if day > 1:
            if grows:
                site.append("app.log", b"day %d late\n" % (day - 1))
                expected.append(f"day {day - 1} late")
            site.rotate()
        site.put({"app.log": b"day %d\n" % day})
        expected.append(f"day {day}")
        assert (site.run(), site.texts, site.superseded) == (0, sorted(expected), [])
    site.require_consistent()
    assert table(site.out)[0]["source_file"] == str(site.drop / "app.log")


def test_a_log_that_is_copied_and_truncated(quick):
    for day in range(1, 4):
        quick.put({"app.log": b"day %d\n" % day})
        quick.run()
        quick.put({"app.log.1": b"day %d\nday %d late\n" % (day, day), "app.log": b""})
        quick.run()
    assert (len(set(quick.texts)), len(quick.texts), quick.superseded) == (6, 6, [])


def test_only_the_rotated_logs_as_inputs(tmp_path):
    site = Site(tmp_path)
    for day in range(1, 6):
        site.put({"app.log": b"day %d\n" % day})
        site.rotate()
        assert cli("run", site.drop / "app.log.*", "--output", site.out) == 0
    assert site.texts == [f"day {day}" for day in range(1, 6)]


@pytest.mark.parametrize(
    "change",
    [
        lambda site: site.pack("a.log", "a.log.gz", gzip.compress),
        lambda site: site.pack("a.log", "done/a.log.bz2", bz2.compress),
        lambda site: site.pack("a.log", "a.log.zip", lambda data: zipped({"a.log": data})),
        lambda site: site.move("a.log", "done/a.log"),
        lambda site: site.move("a.log", "renamed"),
        lambda site: (site.drop / "_latest").symlink_to("a.log"),
        lambda site: (site.drop / "0").symlink_to(site.drop),
        lambda site: site.touch("a.log"),
    ],
)
def test_a_file_that_is_packed_moved_linked_or_touched_is_there_once(site, change):
    site.put({"a.log": b"one\ntwo\n"})
    site.run()
    before = table(site.out), table(site.out, "files")
    change(site)
    for _ in range(2):
        assert (site.run(), (table(site.out), table(site.out, "files"))) == (0, before)
        assert site.summary["files"] == {"read": 0, "unchanged": 1, "deferred": 0}


def test_a_link_to_each_days_file_keeps_every_day(quick, tmp_path):
    for day in "123":
        (tmp_path / day).write_text(f"day {day}\n")
        (quick.drop / "latest").unlink(missing_ok=True)
        (quick.drop / "latest").symlink_to(tmp_path / day)
        quick.run()
    assert (quick.texts, quick.superseded) == (["day 1", "day 2", "day 3"], [])


@pytest.mark.parametrize("is_gone", [False, True])
def test_the_same_bytes_with_no_sign_of_a_move_are_a_new_delivery(quick, is_gone):
    quick.put({"monday": b"nothing today\n"})
    quick.run()
    if is_gone:
        (quick.drop / "monday").unlink()
    quick.put({"tuesday": b"nothing today\n"})
    assert (quick.run(), len(quick.texts)) == (0, 2)
    assert quick.summary["repeats"] == {str(quick.drop / "tuesday"): str(quick.drop / "monday")}


def test_a_copy_of_a_file_that_is_not_among_tonights_inputs_is_new(tmp_path):
    site = Site(tmp_path)
    site.put({"a": b"one\n"})
    shutil.copy2(site.drop / "a", site.drop / "b")
    for name in "ab":
        assert cli("run", site.drop / name, "--output", site.out) == 0
    assert site.texts == ["one", "one"]


def test_an_overwritten_files_rows_are_superseded(site, capsys):
    site.put({"export": b"monday\nbad \xff\xfe\xfd\n" + "sûr\n".encode() * 30, "other": b"other\n"})
    site.run(encoding="utf-8")
    for day in (b"tuesday\n", b"wednesday\n"):
        site.put({"export": day})
        assert site.run(encoding="utf-8") == 0
    assert (site.texts, site.superseded) == (["other", "wednesday"], ["monday", *["sûr"] * 30, "tuesday"])
    assert (site.summary["rows_removed"], table(site.out)[0]["source_file"]) == (1, str(site.drop / "export"))
    assert [letter["raw"] for letter in table(site.out, "superseded_letters")] == [b"bad \xff\xfe\xfd"]
    assert "superseded/" in site.report
    assert site._through != "command" or "superseded/" in capsys.readouterr().out
    site.require_consistent()


def test_on_change_append_keeps_both(site):
    for day in (b"monday\n", b"tuesday\n"):
        site.put({"export": day})
        assert site.run(on_change="append") == 0
    assert (site.texts, site.superseded, site.summary["rows_removed"]) == (["monday", "tuesday"], [], 0)
    site.require_consistent()


def test_a_change_deep_in_a_large_file_of_the_same_size_is_seen(quick):
    lines = [b"line %07d\n" % number for number in range(30_000)]
    with sizes(range=100_000):
        quick.put({"big": b"".join(lines)})
        quick.run()
        quick.touch("big")
        assert (quick.run(), quick.summary["files"]["read"]) == (0, 0)
        quick.append("big", b"more\n")
        assert (quick.run(), len(quick.texts), quick.superseded) == (0, 30_001, [])
        quick.put({"big": (quick.drop / "big").read_bytes().replace(b"line 0017777", b"LINE 0017777")})
        assert (quick.run(), quick.summary["rows_removed"], quick.texts[0]) == (0, 30_001, "LINE 0017777")


@pytest.mark.parametrize(
    ("more", "texts", "superseded"), [(b"5\n", ["a", "b 15"], ["b 1"]), (b"\nc", ["a", "b 1", "c"], [])]
)
def test_a_last_line_that_goes_on_is_superseded(quick, more, texts, superseded):
    quick.put({"a": b"a\nb 1"})
    quick.run()
    quick.append("a", more)
    assert (quick.run(), quick.texts, quick.superseded) == (0, texts, superseded)


PACKED = gzip.compress(b"".join(b"new %d\n" % number for number in range(3000)))
SPOILT = {
    "empty": b"",
    "only a BOM": b"\xef\xbb\xbf",
    "an empty gzip": gzip.compress(b""),
    "cut": PACKED[:-2000],
    "corrupt": PACKED[:-8] + bytes(8),
    "a cut zip": zipped({"a": b"new\n"})[:-30],
}


@pytest.mark.parametrize("how", [*SPOILT, "forbidden", "a dead link"])
def test_a_known_file_that_comes_back_spoilt_keeps_its_rows(site, how):
    site.put({"a.gz": gzip.compress(b"old\n"), "b": b"other\n"})
    site.run()
    site.put({"a.gz": SPOILT.get(how, PACKED)})
    if how == "a dead link":
        (site.drop / "a.gz").unlink()
        (site.drop / "a.gz").symlink_to("nowhere")
    status = 0 if "empty" in how or "BOM" in how else 3
    with forbidding([site.drop / "a.gz"] * (how == "forbidden")):
        for _ in range(2):
            assert (site.run(), site.texts, site.superseded, site.is_success) == (
                status,
                ["old", "other"],
                [],
                not status,
            )
    site.require_consistent()
    (site.drop / "a.gz").unlink()
    site.put({"a.gz": gzip.compress(b"old\n", 1)})
    assert (site.run(), site.texts, site.superseded, site.is_success) == (0, ["old", "other"], [], True)


def test_a_file_that_is_forbidden_when_its_settings_change_keeps_its_rows(quick):
    quick.put({"a": b"old\n"})
    quick.run()
    with forbidding([quick.drop / "a"]):
        assert (quick.run(repair=True), quick.texts) == (3, ["old"])
    assert (quick.run(repair=True), quick.texts, quick.summary["files"]["read"]) == (0, ["old"], 1)


def test_a_replay_outlives_a_touch_growth_and_rotation(site):
    site.put({"app.log": b"Gr\xf6\xdfe\nplain\n"})
    assert site.run(encoding="utf-8") == 3
    assert cli("replay", site.out, "--encoding", "cp1252") == 0
    site.touch("app.log")
    assert (site.run(encoding="utf-8"), site.texts) == (0, ["Größe", "plain"])
    site.append("app.log", b"more\n" * 20 + b"M\xe4\n")
    site.rotate()
    assert (site.run(encoding="utf-8"), set(site.texts)) == (0, {"Größe", "plain", "more"})
    assert [letter["raw"] for letter in table(site.out, "dead_letters")] == [b"M\xe4"]
    site.require_consistent()


@pytest.mark.parametrize("range_bytes", [None, 100_000])
@pytest.mark.parametrize("unfinished", [b"", b"half a li"])
def test_a_growing_log_is_read_up_to_its_last_whole_line(site, range_bytes, unfinished):
    lines = [f"line {number:07}" for number in range(20_000)]
    site.put({"log": "".join(f"{line}\n" for line in lines).encode() + unfinished, "other": b"other\n"})

    def grow():
        with (site.drop / "log").open("ab") as log:
            log.write(b"ne\n")

    with sizes(range=range_bytes):
        with while_reading(grow):
            assert (site.run(), site.texts) == (0, [*lines, "other"])
        site.require_consistent()
        site.run()
    assert (site.texts, site.superseded) == (sorted([*(site.drop / "log").read_text().splitlines(), "other"]), [])


@pytest.mark.parametrize("range_bytes", [None, 20])
def test_a_file_that_is_rewritten_while_read_is_deferred_whole(site, range_bytes):
    site.put({"a": b"a1\n", "b": b"b1\n"})
    site.run()
    site.put({"a": b"a2\n", "b": b"b2\n" * 30})

    def rewrite():
        (site.drop / "b.new").write_bytes(b"b3\n" * 40)
        os.replace(site.drop / "b.new", site.drop / "b")

    with while_reading(rewrite), sizes(range=range_bytes, block=16):
        assert site.run() == 0
    assert (site.texts, site.summary["deferred"]) == (["a2", "b1"], [str(site.drop / "b")])
    assert (site.run(), set(site.texts)) == (0, {"a2", "b3"})


LEFTOVERS = ["a.csv.filepart", "b.PART", "c.crdownload", "d.csv.md5", "SHA256SUMS", "e.lock", "~$f.csv"]


def test_leftovers_are_left_out_and_counted(site):
    packed = zipped({"rows": b"member\n", "rows.sha256": b"junk\n", "skip/x": b"junk\n"})
    site.put(dict.fromkeys([*LEFTOVERS, "skip/y"], b"junk\n") | {"partner.csv": b"row\n", "z.zip": packed})
    assert (site.run(exclude="skip/*"), site.texts) == (0, ["member", "row"])
    for _ in range(2):
        assert site.summary["files_left_out"] == len(site.summary["left_out"]) == 10
        assert f"{site.drop}/z.zip!/rows.sha256" in site.summary["left_out"]
        site.run(exclude="skip/*")


@pytest.mark.parametrize("named", ["b.PART", "*.PART"])
def test_a_leftover_that_is_named_outright_is_read(tmp_path, named):
    site = Site(tmp_path)
    site.put({"b.PART": b"wanted\n"})
    assert (cli("run", site.drop, site.drop / named, "--output", site.out), site.texts) == (0, ["wanted"])
    assert site.summary["left_out"] == []


def test_rules_and_exclude_reach_into_archives_and_a_change_is_seen(quick):
    quick.put({"a.zip": zipped({"tokyo/a": b"%41\n", "paris/a": b"%42\n"})})
    assert (quick.run(), quick.texts) == (0, ["%41", "%42"])
    rules = [{"path": "*.zip!/tokyo/*", "percent": "all"}, {"path": "osaka", "repair": True}]
    assert (quick.run(rules=rules), quick.texts, quick.superseded) == (0, ["%42", "A"], ["%41"])
    assert "never matched a file: osaka." in " ".join(quick.summary["notes"])
    assert (quick.run(rules=rules), quick.summary["files"]["read"]) == (0, 0)
    assert (quick.run(rules=rules, exclude="*.zip!/paris"), quick.texts, quick.superseded) == (0, ["A"], ["%41", "%42"])
    assert (quick.run(rules=rules), quick.texts) == (0, ["%42", "A"])


def test_a_folder_whose_name_ends_in_the_member_mark(quick):
    quick.put({"Neu": b"file\n", "Neu!/a": b"a1\n", "Neu!/b": b"b1\n"})
    quick.run()
    quick.put({"Neu": b"other\n", "Neu!/a": b"a2\n"})
    assert (quick.run(), quick.texts, quick.superseded) == (0, ["a2", "b1", "other"], ["a1", "file"])


def test_a_rule_follows_a_log_through_its_rotation(quick):
    rules = [{"path": "*.log", "percent": "all"}]
    quick.put({"app.log": b"%41\n"})
    quick.run(rules=rules)
    quick.append("app.log", b"%42\n")
    quick.rotate()
    assert (quick.run(rules=rules), quick.texts) == (0, ["A", "B"])


def test_many_identical_files_that_move_are_each_there_once(quick):
    names = [f"{number}.status" for number in range(40)]
    quick.put(dict.fromkeys(names, b"OK\n"))
    quick.run()
    for name in names:
        quick.move(name, f"done/{name}")
    quick.put({"new.status": b"OK\n"})
    assert (quick.run(), len(quick.texts), quick.summary["files_moved"]) == (0, 41, 40)


@pytest.mark.parametrize("members", [{"a": b"a\n"}, {"a": b"a\n", "b": b"b\n"}])
def test_an_archive_that_moves_is_there_once(quick, members):
    quick.put({"day.zip": zipped(members)})
    quick.run()
    quick.move("day.zip", "done/day.zip")
    assert (quick.run(), quick.texts, quick.summary["files"]["read"]) == (0, list(members), 0)


def test_a_large_log_whose_packed_copy_is_corrupt_keeps_its_rows(quick):
    data = b"".join(b"a line of the log, number %07d\n" % number for number in range(150_000))
    quick.put({"app.log": data})
    quick.run()
    packed = gzip.compress(data + b"more\n" * 400_000, 1)
    quick.put({"app.log.1.gz": packed[:-8] + bytes(4) + packed[-4:], "app.log": b"new\n"})
    assert (quick.run(), quick.summary["outstanding"]["records"], quick.summary["rows_removed"]) == (3, 150_001, 0)
    quick.put({"app.log.1.gz": packed})
    assert (quick.run(), quick.summary["outstanding"]["records"], quick.summary["rows_removed"]) == (0, 550_001, 0)


def test_a_large_table_that_proves_corrupt_adds_no_column(quick):
    packed = gzip.compress(b"id,ghost\n" + b"".join(b"%d,a row of the table\n" % n for n in range(300_000)), 1)
    quick.put({"a.csv": b"id,name\n1,Anna\n", "b.csv.gz": packed[:-8] + bytes(4) + packed[-4:]})
    assert quick.run(format="csv") == 3
    assert [list(row.items())[:3] for row in table(quick.out)] == [
        [("id", "1"), ("name", "Anna"), ("extra_columns", None)]
    ]


def test_logs_of_one_size_and_time_are_told_apart_when_they_rotate(quick):
    quick.put({"app.log.1": b"day 1\n", "app.log": b"day 2\n"})
    for name in ("app.log", "app.log.1"):
        os.utime(quick.drop / name, (1, 1))
    quick.run()
    quick.rotate()
    quick.put({"app.log": b"day 3\n"})
    os.utime(quick.drop / "app.log", (1, 1))
    assert (quick.run(), quick.texts, quick.superseded) == (0, ["day 1", "day 2", "day 3"], [])


def test_a_known_file_that_is_named_outright_and_is_now_a_dead_link_holds_up_no_other(tmp_path):
    site = Site(tmp_path)
    site.put({"a": b"a1\n", "b": b"b1\n"})
    (site.drop / "dead").symlink_to("nowhere")
    arguments = ["run", site.drop / "a", site.drop / "b", "--output", site.out]
    assert (cli(*arguments[:2], site.drop / "dead", *arguments[2:]), cli(*arguments)) == (2, 0)
    (site.drop / "dead").replace(site.drop / "a")
    site.append("b", b"b2\n")
    assert (cli(*arguments), site.texts) == (3, ["a1", "b1", "b2"])
