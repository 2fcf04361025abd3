"""How text goes into a CSV cell, so that no spreadsheet runs it and cfjax reads it back."""

import re

TOTALS = r"(?i:(?:grand )?(?:totals?|sum):?)"
# What a spreadsheet would run. A sign before a plain word, as in -6tvdu_Q or +4412, runs nothing.
# Apostrophes before it count too, so that taking one off again is never wrong.
_FORMULA = re.compile(r"'*(\s*=|[\t\r]|\s*[-+@][\w .-]*[^\w .-])")
# What reading would tidy away, were it not quoted under one of cfjax's own headers.
_FRAGILE = rf'[\s\0](?:[^"]|"")*|(?:[^"]|"")*[\s\0]|-?\d+\.0|{TOTALS} *|user_id|target_item_id'
_NEEDS_QUOTES = re.compile(rf'[",\t\r\n]|\A(?:{_FRAGILE})\Z')
_OWN_HEADER = re.compile(r"(user|target_item)_id[,\t]item_id[,\t\n]")
_QUOTED = re.compile(r'"((?:[^"]|"")*+)"')
_IS_FRAGILE = re.compile(_FRAGILE)


def escaped(text: str) -> str:
    if _FORMULA.match(text):
        text = f"'{text}"
    return '"' + text.replace('"', '""') + '"' if _NEEDS_QUOTES.search(text) else text


def unescaped(cell: str) -> str:
    """Takes off the apostrophe that `escaped` puts before a formula."""
    return cell[1:] if cell.startswith("'") and _FORMULA.match(cell) else cell


def is_exact(text: str) -> bool:
    """Whether cfjax wrote this table, with ids that must not be tidied."""
    if not _OWN_HEADER.match(text) or '"' not in text:
        return False
    return any(_IS_FRAGILE.fullmatch(quoted[1]) for quoted in _QUOTED.finditer(text))
