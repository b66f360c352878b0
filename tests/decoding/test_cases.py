"""Small files with their exact expected rows; cases/cases.jsonl says why each is there."""

import json
import re

import pytest
from support import CASES, read, sizes
from utf8_beam.decoding.columns.schema import column_key, union_of
from utf8_beam.decoding.core.options import SETTING_NAMES, Options
from utf8_beam.pipelines.arguments import parsers

ALL = [json.loads(line) for line in (CASES / "cases.jsonl").read_bytes().splitlines()]


@pytest.mark.parametrize("block", [None, 16])
@pytest.mark.parametrize("case", ALL, ids=lambda case: case["name"])
def test_case(case, block):
    flags = vars(parsers()[1]["run"].parse_args(case["args"]))
    settings = {name: flags[name] for name in SETTING_NAMES}
    data = (CASES / case["file"]).read_bytes()
    with sizes(block=block):
        result = read(data, **settings)
    records = result.values if Options.parse(settings).kind.is_table else result.texts
    if Options.parse(settings).kind.is_table:  # an output spells each column as its first source does
        spellings = {column_key(name): name for name in union_of(records)}
        records = [{spellings[column_key(name)]: value for name, value in row.items()} for row in records]
    assert all(data.startswith(letter.raw, letter.source_offset) for letter in result.dead)
    warned = [bool(re.search("damaged|uncertain_encoding", flags or "")) for flags in result.column("text_flags")]
    assert not (case.get("unwarned") and any(warned))
    if case.get("or_warned") and (result.dead or any(warned)):
        # The input is damaged, so each record must be true or say that it may not be.
        assert all(is_warned or record in case["records"] for record, is_warned in zip(records, warned, strict=True))
    else:
        assert (records, [letter.raw.hex() for letter in result.dead]) == (case["records"], case["dead"])
