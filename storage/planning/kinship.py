"""How the place where a source was is related to the place where the same bytes are now, going by names alone."""

import re

from ...decoding.core.source import MEMBER_MARK
from ..core import naming
from ..core.naming import folder_and_name
from ..log.state import Location
from ..stores import store_for


def own_name(location: Location) -> str:
    """Return a source's name without its folders: its member's, or else its file's."""
    return folder_and_name(location.file.place + location.member)[1]


def is_same_slot(earlier: Location, later: Location) -> bool:
    return earlier.file.place == later.file.place and _is_same_member(earlier, later)


def is_same_link(earlier: Location, later: Location) -> bool:
    """The path is the same, although it may lead to another file."""
    return earlier.file.path == later.file.path and _is_same_member(earlier, later)


def has_same_mtime(earlier: Location, later: Location) -> bool:
    """An object keeps no time when it moves."""
    is_same_version = earlier.file.version == later.file.version and _is_same_member(earlier, later)
    return is_same_version and store_for(later.file.path).version_is_mtime


def has_gained_rotation_mark(earlier: Location, later: Location) -> bool:
    """app.log, and app.log.1.gz."""
    return _are_side_by_side(earlier, later) and naming.has_gained_rotation_mark(_name(earlier), _name(later))


def has_later_turn(earlier: Location, later: Location) -> bool:
    """app.log.1, and app.log.2.gz."""
    return _are_side_by_side(earlier, later) and naming.has_later_turn(_name(earlier), _name(later))


def is_rotated(earlier: Location, later: Location) -> bool:
    return has_gained_rotation_mark(earlier, later) or has_later_turn(earlier, later) or is_rotated_away(earlier, later)


def has_other_packing(earlier: Location, later: Location) -> bool:
    return _packing(earlier) != _packing(later)


def is_repacked(earlier: Location, later: Location) -> bool:
    """a.log, and a.log.gz; or the other way round."""
    return _are_side_by_side(earlier, later) and has_other_packing(earlier, later) and _is_same_name(earlier, later)


def is_marked_as_copy(earlier: Location, later: Location) -> bool:
    """may.csv, and `may (1).csv`; or the other way round."""
    is_same_but_for_marks = naming.plain_name(_name(earlier)) == naming.plain_name(_name(later))
    return _are_side_by_side(earlier, later) and is_same_but_for_marks and not _is_same_name(earlier, later)


def is_filed_away(earlier: Location, later: Location) -> bool:
    """in/a.csv, and done/a.csv or archive/a-20270101.csv."""
    is_related = _is_same_name(earlier, later) or naming.has_gained_rotation_mark(_name(earlier), _name(later))
    return is_related and _is_same_member(earlier, later) and naming.is_filed_away(_folder(earlier), _folder(later))


def is_rotated_away(earlier: Location, later: Location) -> bool:
    """app.log, and rotated/app.log.1, as logrotate's `olddir` has it."""
    is_below = _folder(later).startswith(f"{_folder(earlier)}/") and _is_same_member(earlier, later)
    return is_below and naming.has_gained_rotation_mark(_name(earlier), _name(later))


def is_moved_down(earlier: Location, later: Location) -> bool:
    """a.csv, and 2027/a.csv or 2027/all.zip!/a.csv."""
    is_related = (_is_same_name(earlier, later) and _is_same_member(earlier, later)) or _holds_by_name(later, earlier)
    return is_related and _folder(later).startswith(f"{_folder(earlier)}/")


def is_moved_object(earlier: Location, later: Location) -> bool:
    """The same name in another folder of a bucket. Folders that differ only in digits are each a day's delivery."""
    one, other = (re.sub(r"\d", "", _folder(each)) for each in (earlier, later))
    is_same = _name(earlier) == _name(later) and _is_same_member(earlier, later)
    return is_same and one != other and not store_for(later.file.path).version_is_mtime


def is_bundled(earlier: Location, later: Location) -> bool:
    """a.csv, and all.tar!/a.csv beside it, above it or filed away."""
    if not _holds_by_name(later, earlier):
        return False
    is_near = _folder(earlier) == _folder(later) or naming.is_filed_away(_folder(earlier), _folder(later))
    return is_near or _unpacks_to(later, earlier)


def is_unbundled(earlier: Location, later: Location) -> bool:
    """all.zip!/a.csv, and a.csv or all/a.csv beside the zip.

    A file that we saw go into an archive does not come out again: another with its name is the next delivery.
    """
    is_near = _folder(earlier) == _folder(later) or _unpacks_to(earlier, later)
    return is_near and _holds_by_name(earlier, later) and not earlier.survives_overwrite


def _is_same_member(earlier: Location, later: Location) -> bool:
    """A file's only source is the same whether it is a member or not, as in app.log and app.log.1.zip!/app.log."""
    return earlier.member == later.member or (earlier.is_alone and later.is_alone)


def _are_side_by_side(earlier: Location, later: Location) -> bool:
    return _folder(earlier) == _folder(later) and _is_same_member(earlier, later)


def _is_same_name(earlier: Location, later: Location) -> bool:
    return naming.unpacked(_name(earlier)) == naming.unpacked(_name(later))


def _holds_by_name(archived: Location, loose: Location) -> bool:
    return archived.member.endswith(f"/{_name(loose)}{loose.member}")


def _unpacks_to(archived: Location, loose: Location) -> bool:
    """Tell whether unpacking gives that path: where the archive is, in a folder of its name, or at the root."""
    inside, path = archived.member.removeprefix(MEMBER_MARK), loose.file.place + loose.member
    own_folder = f"{_folder(archived)}/{_name(archived).partition('.')[0]}"
    return path in (f"{folder}/{inside}" for folder in (_folder(archived), own_folder, ""))


def _packing(location: Location) -> str:
    return _name(location).removeprefix(naming.unpacked(_name(location)))


def _folder(location: Location) -> str:
    return folder_and_name(location.file.place)[0]


def _name(location: Location) -> str:
    return folder_and_name(location.file.place)[1]
