"""Gives staged rows the names that their files are held under."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import replace
from functools import partial

from ...decoding.core.results import Account
from ...decoding.core.source import holder_among
from ..parts.parquet import row_groups, stage_tables
from ..receipts import FileReceipt, Input, Receipt
from ..revision import Revision, with_sources
from .bare import BARE


def new_name(inputs: Mapping[str, Input | None], source_file: str) -> str | None:
    file = inputs[holder := holder_among(inputs, source_file)]
    return file.name + source_file[len(holder) :] if file else None


def renamed(revision: Revision, receipt: Receipt, inputs: Mapping[str, Input | None]) -> Receipt:
    """Give a part's rows the names that they are held under, which differ once a file has moved or a name is reused."""
    rename, files, parts = partial(new_name, inputs), [], receipt.parts
    for each in receipt.files:
        if file := inputs[holder_among(inputs, each.file.name)]:
            files.append(FileReceipt(file, accounts=list(with_names(each.accounts, rename))))
    if any(rename(each.file.name) != each.file.name for each in receipt.files):
        parts = {}
        for folder, staged in receipt.parts.items():
            tables = (with_sources(rename, table) for table in row_groups(revision.run, staged.path))
            parts |= {folder: again} if (again := stage_tables(revision.run, tables)) else {}
    letters = ((example, rename(example.letter.source_file)) for example in receipt.examples)
    examples = [
        each._replace(letter=each.letter._replace(source_file=name)) for each, name in letters if name is not None
    ]
    return Receipt(files, parts, examples)


def with_names(accounts: list[Account], rename: Callable[[str], str | None]) -> Iterator[Account]:
    return (replace(account, source_file=rename(account.source_file) or BARE) for account in accounts)
