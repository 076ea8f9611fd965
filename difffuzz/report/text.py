"""Text from users, libraries and corpus files stays text wherever it is written."""

import re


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
    escaped = re.sub(r"([\\`*\[\]<>&~|#!$]|(?<!\w)_|_(?!\w))", r"\\\1", plain(text))
    return re.sub(r"@|(?<=:)//|(?<=www)\.", lambda found: f"`{found[0]}`", escaped)


def count(number: int, noun: str, plural: str | None = None) -> str:
    return f"{number:,} {noun if number == 1 else plural or f'{noun}s'}"
