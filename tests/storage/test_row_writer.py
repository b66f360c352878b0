"""How a worker's rows become row groups, and dead letters examples."""

import pyarrow.parquet as pq
from support import CHINESE, cli, lines_of, read, table, write_files
from utf8_beam.storage.output import Output
from utf8_beam.storage.parts.output_schema import OutputSchema
from utf8_beam.storage.reading import writer
from utf8_beam.storage.reading.examples import EXAMPLES_PER_REASON


def cut_lines(count):
    return [f"{number} {CHINESE[number % 3]}".encode()[:-1] for number in range(count)]


def test_many_dead_letters_keep_their_own_bytes_places_and_details(tmp_path):
    cut, sound = cut_lines(3000), lines_of(CHINESE)
    data = b"".join(sound + line + b"\n" for line in cut)
    drop = write_files(tmp_path / "drop", {"a": data})
    assert cli("run", drop, "--output", tmp_path / "out", "--max-dead-ratio", 1) == 0
    letters = table(tmp_path / "out", "dead_letters")
    assert [letter["raw"] for letter in letters] == cut
    for letter in letters:
        assert data[letter["source_offset"] :][: letter["length"] + 1] == letter["raw"] + b"\n"
        assert letter["detail"].startswith(f"Byte {letter['length'] - 2} of the record")
        assert (letter["reason"], letter["source_encoding"]) == ("truncated_character", "utf-8")


def test_the_examples_are_the_first_of_each_reason_whatever_the_row_groups(tmp_path, monkeypatch):
    monkeypatch.setattr(writer, "ROW_GROUP_BYTES", 2000)
    letters = read(b"\n".join([*cut_lines(9), b"a\x00\x00b", b""]), encoding="utf-8").dead
    with writer.RowWriter(Output.begin(str(tmp_path), "run").run, OutputSchema()) as rows:
        for letter in letters:
            rows.add(letter)
        examples = rows.finish().examples
    expected = [*letters[:EXAMPLES_PER_REASON], letters[-1]]
    assert [each.letter.source_offset for each in examples] == [letter.source_offset for letter in expected]


def test_a_wide_table_has_larger_row_groups(tmp_path):
    def row_groups(width):
        header = ",".join(f"name{at}" for at in range(width))
        rows = "".join(f"{','.join([f'{number:09}'] * width)}\n" for number in range(1_000_000 // width))
        drop = write_files(tmp_path / f"drop{width}", {"a.csv": f"{header}\n{rows}".encode()})
        assert cli("run", drop, "--output", tmp_path / str(width), "--format", "csv") == 0
        return max(pq.read_metadata(part).num_row_groups for part in (tmp_path / str(width) / "records").iterdir())

    assert (row_groups(40), row_groups(60)) == (2, 1)
