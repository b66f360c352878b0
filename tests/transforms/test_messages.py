"""Kafka's pairs and tombstones, and Pub/Sub's messages."""

import datetime
from typing import Any, Optional

import apache_beam as beam
import pytest
from apache_beam.io.gcp.pubsub import PubsubMessage
from apache_beam.testing.util import assert_that, equal_to
from support import CHINESE, local_pipeline, table
from utf8_beam.transforms import DeadLetter, Normalize, Transcode, WriteNormalized

GBK = CHINESE[0].encode("gbk")
BAD = CHINESE[0].encode()[:-1]


@pytest.mark.parametrize("key", [b"\xff1", "user-1", 7, None])
@pytest.mark.parametrize("hint", [None, tuple[Any, Any], beam.typehints.KV[Optional[Any], Optional[bytes]]])  # noqa: UP045
def test_pairs_keep_their_keys_and_a_tombstone_has_no_text(key, hint):
    with local_pipeline() as pipeline:
        pairs = pipeline | beam.Create([(key, GBK), (key, None), (None, b""), (key, BAD)])
        if hint:
            pairs |= beam.Map(lambda pair: pair).with_output_types(hint)
        records, letters = pairs | Normalize()
        found = records | beam.Reshuffle() | beam.Map(lambda row: (row.key, row.text, row.source_file))
        assert_that(found, equal_to([(key, CHINESE[0], ""), (key, None, ""), (None, "", "")]), "Records")
        assert_that(letters | beam.Map(lambda row: (row.key, row.raw)), equal_to([(key, BAD)]), "Letters")


@pytest.mark.parametrize("key", ["user-1", b"user-1", "/orders/1"])
def test_a_message_never_replaces_an_earlier_one_of_its_key(tmp_path, key):
    for value in (b"monday", b"tuesday", None):
        with local_pipeline() as pipeline:
            pipeline | beam.Create([(key, value)]) | Normalize() | WriteNormalized(tmp_path)
    assert [(row["key"], row["text"]) for row in table(tmp_path)] == [(key, "monday"), (key, "tuesday"), (key, None)]


def test_pubsub_messages_keep_their_attributes(tmp_path):
    sent = datetime.datetime(2024, 5, 1, 12, 0, 0, 123456, datetime.UTC)
    messages = [PubsubMessage(GBK, {"shop": "7"}, "1", sent), PubsubMessage(None, {"a": "b"}), PubsubMessage(BAD, None)]
    with local_pipeline() as pipeline:
        pipeline | beam.Create(messages) | Normalize() | WriteNormalized(tmp_path)
    rows = {row["text"]: (row["attributes"], row["message_id"], row["publish_time"]) for row in table(tmp_path)}
    assert rows == {CHINESE[0]: ([("shop", "7")], "1", sent), None: ([("a", "b")], None, None)}
    assert [letter["raw"] for letter in table(tmp_path, "dead_letters")] == [BAD]


@pytest.mark.parametrize("step", [Normalize, Transcode])
def test_a_key_that_could_not_be_kept_is_an_error_that_says_what_to_do(step):
    with pytest.raises(Exception, match="with_output_types"), local_pipeline() as pipeline:
        pipeline | beam.Create([0]) | beam.Map(lambda _: ("key", b"a")).with_output_types(Any) | step()


@pytest.mark.parametrize("field", [None, "raw"])
def test_a_dead_letter_that_is_no_whole_record_stays_one(field):
    def letter(raw, length, reason):
        return DeadLetter(raw, length, reason, "why", "a", 0, None)

    torn = [letter(b"half a li", 9, "truncated_archive"), letter(b"", 5, "unreadable_file")]
    torn.append(letter(b"its start", 1 << 30, "record_too_long"))
    with local_pipeline() as pipeline:
        records, letters = (
            pipeline | beam.Create([*torn, letter(b"mended", 7, "invalid_bytes")]) | Normalize(field=field)
        )
        assert_that(records | beam.Map(lambda row: row.text), equal_to(["mended"]), "Records")
        assert_that(letters | beam.Map(tuple), equal_to(list(map(tuple, torn))), "Letters")
