"""Globs over paths that are only strings: object names, rules and replay filters."""

import re
from functools import lru_cache

MAGIC = re.compile(r"[*?\[]")
PACKING = r"(?:\.(?:gz|bz2|xz|zst|zstd|zip))?"
"""What compressing a file may add to its name."""
_TOKEN = re.compile(r"\*\*/|\*\*|\[!?\]?[^\]]*\]|.", re.DOTALL)
_WILDCARDS = {"**/": "(?:.*/)?", "**": ".*", "*": "[^/]*", "?": "[^/]"}


def glob_regex(pattern: str) -> str:
    def translate(token: str) -> str:
        if len(token) > 2 and token[0] == "[":
            negation, members = ("^", token[2:-1]) if token[1] == "!" and len(token) > 3 else ("", token[1:-1])
            return f"[{negation}{'-'.join(map(re.escape, members.split('-')))}]"
        return _WILDCARDS.get(token) or re.escape(token)

    return "".join(map(translate, _TOKEN.findall(pattern)))


@lru_cache(maxsize=256)
def path_filter(pattern: str) -> re.Pattern[str]:
    """To `search` with: it matches a path's last steps, or those of a folder or archive that holds it."""
    return re.compile(f"(?:^|/){glob_regex(pattern.removeprefix('./').rstrip('/'))}(?:$|!?/)", re.DOTALL)
