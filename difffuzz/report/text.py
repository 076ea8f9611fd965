"""Text from users, libraries and corpus files stays text wherever it is written."""

import re

_LINK = re.compile(r"https://[\w.-]+/[\w./#?=%-]*", re.ASCII)
_NEGATIVE = re.compile(r"-[0-9]+(\.[0-9]*)?(e[+-]?[0-9]+)?")


def plain(text: object) -> str:
    """On one line, with nothing in it that a terminal would obey."""
    if str(text).isprintable():
        return str(text)
    return "".join(
        character if character.isprintable() else character.encode("unicode_escape").decode()
        for character in str(text)
    )


def inline_code(text: object) -> str:
    """Markdown that shows the text as it is, with no links, mentions or HTML."""
    body = plain(text)
    ticks = "`" * (max(map(len, re.findall("`+", body)), default=0) + 1)
    padding = " " if "`" in body or not body else ""
    return f"{ticks}{padding}{body}{padding}{ticks}"


def markdown(text: object) -> str:
    """Prose in which nothing is markup."""
    escaped = re.sub(r"([\\`*\[\]<>&~|#!$]|(?<![^\W_])_|_(?![^\W_]))", r"\\\1", plain(text))
    return re.sub(r"@|(?<=:)//|(?<=www)\.", lambda found: f"`{found[0]}`", escaped)


def is_link(text: str) -> bool:
    """Whether it is a web address, with nothing in it that HTML or Markdown would obey."""
    return bool(_LINK.fullmatch(text))


def spreadsheet_text(text: object) -> str:
    """A cell that no spreadsheet takes for a formula. A negative number stays a number."""
    cell = plain(text)
    is_formula = cell.lstrip().startswith(tuple("=+-@")) and not _NEGATIVE.fullmatch(cell)
    return f"'{cell}" if is_formula else cell


def count(number: int, noun: str, plural: str | None = None) -> str:
    return f"{number:,} {noun if number == 1 else plural or f'{noun}s'}"
