"""Numbers a name that is taken: of a file, an archive's member, a column or a row's field."""

from collections.abc import Callable

COPY_FORM, COLUMN_FORM = "{} ({})", "{}_{}"


def unused_name(
    name: str,
    is_taken: Callable[[str], bool],
    last_numbers: dict[str, int] | None = None,
    form: str = COPY_FORM,
    key: Callable[[str], str] = str,
) -> str:
    """Return `name` if it is free, or else the first free one of `name (2)`, `name (3)` and so on.

    Args:
        is_taken: Whether a candidate is in use. The caller records the name that is returned.
        last_numbers: Where the search for each name ended. Pass the same dict, at first empty, to a series of calls in
            which no name is freed, and n equal names take n steps in place of n * n / 2.
        form: How a name and its number are joined.
        key: What names that count as equal share, such as their lower case.
    """
    if not is_taken(name):
        return name
    if last_numbers is None:
        last_numbers = {}
    number = last_numbers.get(key(name), 1) + 1
    while is_taken(form.format(name, number)):
        number += 1
    last_numbers[key(name)] = number
    return form.format(name, number)
