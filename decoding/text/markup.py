"""Corrects the encoding that XML or HTML declares, now that its text is UTF-8.

A parser believes `<?xml version="1.0" encoding="GBK"?>`, and would decode our UTF-8 as GBK. So the label becomes
`UTF-8`, and nothing else changes. Only a declaration that a parser would obey counts: XML's at the very start, and a
`<meta>` near the start of a page, outside comments and scripts. One that a log or an article quotes is just text.
"""

import re
from collections.abc import Iterator

HEAD_BYTES = 16 << 10  # browsers look at 1 KB, but libxml2 obeys a <meta> that comes later

_LABEL = rb"(?P<label>[\w.:-]+)"
_XML = re.compile(rb"""\s*<\?xml\s[^>]*?\bencoding\s*=\s*["']""" + _LABEL)
_HTML = re.compile(rb"(?is)\s*(?:<\?xml[^>]*>\s*)?(?:<!--.*?-->\s*)*+<(?:!doctype\s+html|html|head|meta|title)[\s>]")
_COMMENT_OR_TAG = re.compile(
    rb"""(?isx) <!--.*?(?:-->|\Z)
              | <!\[CDATA\[.*?(?:]]>|\Z)
              | <(script|style|title|textarea|xmp)\b.*?(?:</\1|\Z)
              | <(?P<tag>\w+) (?: "[^"]*" | '[^']*' | [^>] )*+"""
)
_ATTRIBUTE = re.compile(rb"""([\w-]+)\s*=\s*("[^"]*"|'[^']*'|[^\s>]+)""")
_WHOLE_VALUE = re.compile(rb"""["']?\s*""" + _LABEL)
_IN_CONTENT_TYPE = re.compile(rb"""(?i)charset\s*=\s*["']?""" + _LABEL)


def declaring_utf8(text: bytes, earlier: bytes = b"") -> bytes:
    """Return `text` with its declarations corrected. `earlier` is the part of the document that came before it."""
    head = (earlier + text[:HEAD_BYTES])[:HEAD_BYTES]
    for label in reversed(list(_labels(head))):
        start, stop = (at - len(earlier) for at in label.span("label"))
        is_cut = label.end() == HEAD_BYTES
        if start >= 0 and not is_cut and label["label"].lower() != b"utf-8":
            text = text[:start] + b"UTF-8" + text[stop:]
    return text


def _labels(head: bytes) -> Iterator[re.Match[bytes]]:
    in_xml = _XML.match(head)
    if in_xml:
        yield in_xml
    if not _HTML.match(head):
        return
    for found in _COMMENT_OR_TAG.finditer(head):
        if (found["tag"] or b"").lower() == b"meta":
            in_meta = _label_of_meta(head, *found.span())
            if in_meta:
                yield in_meta


def _label_of_meta(head: bytes, start: int, stop: int) -> re.Match[bytes] | None:
    values = {attribute[1].lower(): attribute for attribute in _ATTRIBUTE.finditer(head, start, stop)}
    if b"charset" in values:
        return _WHOLE_VALUE.match(head, *values[b"charset"].span(2))
    is_content_type = b"http-equiv" in values and b"content-type" in values[b"http-equiv"][2].lower()
    if is_content_type and b"content" in values:
        return _IN_CONTENT_TYPE.search(head, *values[b"content"].span(2))
    return None
