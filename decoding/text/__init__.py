"""The careful path: one record at a time. This defines the result, and `bulk` must equal it.

Start at `record.py`. To learn why a record was flagged or became a dead letter:

    uncertain_encoding                   transcode.py: a close call in a file that mixes UTF-8 with a code page, or a
                                         doubt from detection/statistics.py or reading/tails.py
    damaged, repaired                    mojibake.py, `assess`
    percent_decoded, invalid_escape      percent.py
    invalid_bytes, truncated_character,
    ambiguous_encoding, unknown_encoding,
    mixed_width, shifted_units           transcode.py
    nul_bytes                            record.py
"""
