"""The Western EBCDIC pages that Python lacks. `extra_codecs.py` registers them."""

from functools import cache

# The pages differ from cp037 only at these bytes, where they have the characters below.
_PLACES = bytes.fromhex(
    "43444748494a4f515458595a5b5f6367696a7071797b7c808c8e909c9e9fa0a1acadaeb0b1b5babbbcbdbec0cccdd0dcdde0ecfc"
)
_PAGES = {
    "cp1047": "äàåçñ¢|éèìß!$^ÄÅÑ¦øÉ`#@Øðþ°æÆ¤µ~Ð[Þ¬£§Ý¨¯]´{öò}üù\\ÖÜ",
    "cp1141": "{àåçñÄ!éèì~Ü$^[ÅÑöøÉ`#§Øðþ°æÆ€µßÐÝÞ¢£@¬|¯¨´ä¦òü}ùÖ\\]",
    "cp1142": "äà}çñ#!éèìß€Å^Ä$Ñø¦É`ÆØ@ðþ°{[]µüÐÝÞ¢£§¬|¯¨´æöòå~ù\\ÖÜ",
    "cp1143": "{à}çñ§!`èìß€Å^#$Ñöø\\éÄÖØðþ°æÆ]µüÐÝÞ¢£[¬|¯¨´ä¦òå~ùÉ@Ü",
    "cp1144": "ä{å\\ñ°!]}~ßé$^ÄÅÑòøÉù£§Øðþ[æÆ€µìÐÝÞ¢#@¬|¯¨´àö¦èü`çÖÜ",
    "cp1145": "äàåç¦[|éèìß]$¬ÄÅ#ñøÉ`Ñ@Øðþ°æÆ€µ¨ÐÝÞ¢£§^!¯~´{öò}üù\\ÖÜ",
    "cp1146": "äàåçñ$|éèìß!£¬ÄÅÑ¦øÉ`#@Øðþ°æÆ€µ¯ÐÝÞ¢[§^]~¨´{öò}üù\\ÖÜ",
    "cp1147": "ä@å\\ñ°!{}ìß§$^ÄÅÑùøÉµ£àØðþ[æÆ€`¨ÐÝÞ¢#]¬|¯~´éöòèü¦çÖÜ",
    "cp1148": "äàåçñ[!éèìß]$^ÄÅÑ¦øÉ`#@Øðþ°æÆ€µ~ÐÝÞ¢£§¬|¯¨´{öò}üù\\ÖÜ",
    "cp1149": "äàåçñÞ!éèìßÆ$ÖÄÅÑ¦øÉð#ÐØ`{°}]€µö@Ý[¢£§¬|¯¨\\þ~òæüù´^Ü",
}
_BEFORE_THE_EURO = {"cp277": 1142, "cp278": 1143, "cp280": 1144, "cp284": 1145, "cp285": 1146, "cp297": 1147}
_BEFORE_THE_EURO |= {"cp871": 1149}
_PAGES |= {older: _PAGES[f"cp{newer}"].replace("€", "¤") for older, newer in _BEFORE_THE_EURO.items()}
NATIONAL_PAGES = tuple(_PAGES)


def national_table(page: str) -> str:
    """Return the character of each byte."""
    national = dict(zip(_PLACES, _PAGES[page], strict=True))
    return "".join(national.get(byte, char) for byte, char in enumerate(bytes(range(256)).decode("cp037")))


@cache
def is_ebcdic(encoding: str) -> bool:
    return b"\x40\xf0".decode(encoding, "ignore") == " 0"
