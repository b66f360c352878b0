"""The one glob syntax, for local names, object names, rules and replay filters. Each glob becomes a regex.

`*` and `?` stay within one step of a path, `**` crosses steps, and `[a-c]` and `[!a-c]` are sets, as in a shell. So
`logs/**/*.csv` matches `logs/a.csv` and `logs/2024/05/a.csv`. A `[` that nothing closes is plain text.
"""

import re
import unicodedata
from functools import lru_cache

MAGIC = re.compile(r"[*?\[]")
_TOKEN = re.compile(r"\*\*/|\*\*|\[!?+\]?+[^\]]*\]|.", re.DOTALL)  # a `]` that comes first in a set is a member
_WILDCARDS = {"**/": "(?:.*/)?", "**": ".*", "*": "[^/]*", "?": "[^/]"}
_SET_MEMBER = re.compile(r"(.)(?:-(.))?", re.DOTALL)


def glob_regex(pattern: str) -> str:
    """Translate a glob. Compile the result with re.DOTALL, since a name may hold a newline."""
    return "".join(map(_translate, _TOKEN.findall(unicodedata.normalize("NFC", pattern))))


def has_backward_range(pattern: str) -> bool:
    """Tell whether a set has a range such as `z-a`, which matches nothing."""
    sets = filter(_is_set, _TOKEN.findall(pattern))
    return any(low > high for token in sets for low, high in _ranges_in(token))


def _translate(token: str) -> str:
    if not _is_set(token):
        return _WILDCARDS.get(token) or _in_any_normal_form(token)
    members = "".join(f"{re.escape(low)}-{re.escape(high)}" for low, high in _ranges_in(token) if low <= high)
    if token.startswith("[!"):
        return f"[^{members}]" if members else "."
    return f"[{members}]" if members else "(?!)"


def _in_any_normal_form(character: str) -> str:
    """macOS writes `é` as `e` and a combining accent, and it is the same name."""
    decomposed = unicodedata.normalize("NFD", character)
    if decomposed == character:
        return re.escape(character)
    return f"(?:{re.escape(character)}|{re.escape(decomposed)})"


def _is_set(token: str) -> bool:
    return token.startswith("[") and token.endswith("]")


def _ranges_in(token: str) -> list[tuple[str, str]]:
    """Return the first and last character of each member of a set: `[!a-cx]` has a to c, and x to x."""
    members = token[1:-1].removeprefix("!")
    return [(low, high or low) for low, high in _SET_MEMBER.findall(members)]


@lru_cache(maxsize=256)
def path_filter(pattern: str) -> re.Pattern[str]:
    """To `search` with: it matches a path's last steps, or those of a folder or archive that holds it."""
    return re.compile(f"(?:^|/){glob_regex(pattern.removeprefix('./').rstrip('/'))}(?:$|!?/)", re.DOTALL)
