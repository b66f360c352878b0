import pytest
from support import cli, lines_of, texts, write_files
from utf8_beam.storage.core.naming import feed_of


@pytest.mark.parametrize(
    ("one", "other", "are_one_feed"),
    [
        ("in/shop1/a.csv", "in/shop2/a.csv", False),
        ("in/2027/01/shop1/a.csv", "in/2027/01/shop2/a.csv", False),
        ("in/shop1/2027/01/02/a-1.csv", "in/shop1/2027/02/28/a-2.csv.gz", True),
        ("in/year=2026/month=12/a.csv", "in/year=2027/month=1/a.csv", True),
        ("in/shop2001/a.csv", "in/shop2002/a.csv", False),
        ("in/2027-01-02/4711/a.csv", "in/2027-01-02/5822/a.csv", False),
        ("in/20270101/a.csv", "in/20270102/a.csv", True),
    ],
)
def test_only_dates_vary_in_a_feeds_folders(one, other, are_one_feed):
    assert (feed_of(one) == feed_of(other)) == are_one_feed


def test_unsure_files_add_up_within_their_feed(tmp_path):
    def deliver(name, word):
        assert cli("run", write_files(tmp_path / "drop", {name: lines_of([word], "cp1250")}), "--output", out) == 0

    out = tmp_path / "out"
    for day, word in enumerate(["Beneš", "Věra", "Vaněk"]):
        deliver(f"shop1/{day}.txt", word)
    deliver("shop1/9.txt", "Gesů")
    deliver("shop2/9.txt", "Gesů")
    assert texts(out)[-2:] == ["Gesů", "Gesù"]
