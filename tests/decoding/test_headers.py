"""Headers of several rows, of numbers, and of too few names."""

import runpy
import shlex
from types import SimpleNamespace

import pytest
from support import ROOT, lines_of, read
from utf8_beam.decoding.formats.csv import weights
from utf8_beam.pipelines.arguments import parsers

layouts = SimpleNamespace(**runpy.run_path(str(ROOT / "model/layouts.py")))  # it is not installed

ROWS = [
    f"{town},{7 * at + 3},{90 - at * at},{at % 3}.5,{41 * at}" for at, town in enumerate(["Bonn", "Rome", "Oslo"] * 2)
]


@pytest.mark.parametrize(
    ("header", "names"),
    [
        ([",Men,,Women,", "town,young,old,young,old"], "town|Men young|Men old|Women young|Women old"),
        (["town,Men,,Women,", ",young,old,young,old"], "town|Men young|Men old|Women young|Women old"),
        ([",2023,,2024,", "town,in,out,in,out"], "town|2023 in|2023 out|2024 in|2024 out"),
        (["town,Men,,Women,", ",2023,2024,2023,2024"], "town|Men 2023|Men 2024|Women 2023|Women 2024"),
        (["Census", ",All,,,", ",Men,,Women,", "town,a,b,a,b"], "town|All Men a|All Men b|All Women a|All Women b"),
        (
            ["Home,Net,Gross,Tax,Unit", "Town,Amount,Amount,Rate,Price"],
            "Home Town|Net Amount|Gross Amount|Tax Rate|Unit Price",
        ),
        (["town,rain,heat,wind,count", ",mm,°C,,"], "town|rain|heat|wind|count"),
        (["town,rain,heat,wind,count", ",,(K),,"], "town|rain|heat|wind|count"),
        (["town,rain,rain,wind,count", ",mm,in,m/s,"], "town|rain mm|rain in|wind m/s|count"),
        ([",,Weather report,,", "town,rain,heat,wind,count"], "town|rain|heat|wind|count"),
        (["town,2021,2022,2023,2024"], "town|2021|2022|2023|2024"),
        (["town,1月,2月,3月,4月"], "town|1月|2月|3月|4月"),
        (["town,01/2024,02/2024,03/2024,04/2024"], "town|01/2024|02/2024|03/2024|04/2024"),
        (["town,1,2,3,all"], "town|1|2|3|all"),
    ],
)
def test_each_column_gets_all_its_names(header, names):
    result = read(lines_of(header + ROWS), format="csv")
    assert result.values == [dict(zip(names.split("|"), row.split(","), strict=True)) for row in ROWS]


def test_years_name_columns_that_are_still_empty():
    result = read("地区,2025年,2024年,2023年,2022年\n甲,,,,1.5\n乙,,,,2.5\n".encode(), format="csv")
    assert result.column("2022年") == ["1.5", "2.5"]


def test_a_header_one_name_short_loses_no_row():
    result = read(b"id;name\n7;Anna;x\n9;Ewa;y\n", format="csv")
    assert result.values == [{"id": "7", "name": "Anna", "column_3": "x"}, {"id": "9", "name": "Ewa", "column_3": "y"}]
    assert [doubt.kind for doubt in result.accounts[0].doubts] == ["unnamed_columns"]


def test_a_wider_first_row_is_no_title():
    result = read(lines_of([ROWS[0] + ",late", *ROWS]), format="csv")
    assert len(result.rows) + len(result.dead) == 7


@pytest.mark.parametrize("text", [b"Anna,Rome\nEwa,Oslo\nOle,Bergen\n", b"id;left|right\n1;a|b\n2;c|d\n"])
def test_a_doubt_gives_the_flags_for_the_other_reading(text):
    first = read(text, format="csv")
    flags = shlex.split(first.accounts[0].doubts[0].detail.partition("other reading, give ")[2].removesuffix("."))
    given = vars(parsers()[1]["run"].parse_args(flags))
    other = read(text, format="csv", **{name: given[name] for name in ("delimiter", "quote", "skip_rows", "no_header")})
    assert (other.values != first.values, other.accounts[0].doubts) == (True, [])


def test_every_weight_has_a_prior_and_the_fit_follows_its_examples():
    for priors, fitted in ((layouts.CUE_PRIORS, weights.CUE_WEIGHTS), (layouts.START_PRIORS, weights.START_WEIGHTS)):
        assert sorted(" ".join(priors.values()).split()) == sorted(fitted)
    choices = [layouts.Choice([{"cue": 1}, {}], [right, not right], 1000) for right in (True, True, True, False)]
    assert layouts.fit(choices, {0: "cue unseen"}) == {"cue": pytest.approx(1.1, abs=0.02), "unseen": 0}  # log 3


@pytest.mark.parametrize("first", ["ctrl,ND,ND", "Ann,absent,absent"])
def test_a_first_row_of_one_word_for_every_number_is_data_or_doubted(first):
    data = lines_of([",x,y", first, *(f"s{number},1.{number},2.5" for number in range(30))])
    (doubt,) = read(data, format="csv").accounts[0].doubts
    assert "For the other reading, give --skip-rows 0" in doubt.detail
    assert len(read(data, format="csv", skip_rows=0).values) == 31
