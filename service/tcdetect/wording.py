"""Phrases that messages share, and the way in which a message names an option.

The library does not know how its caller spells options. A message marks one as ⟦units⟧, or with a value as
⟦units=J m-2⟧, and each interface spells the marks in its own way.
"""

import re
from collections.abc import Callable, Mapping, Sequence
from typing import Any

# From an option's Python name, and its value or "".
Spelling = Callable[[str, str], str]

_MARK = re.compile(r"⟦([a-z_]+)(?:=([^⟧]*))?⟧")


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'s' * (number != 1)}"


def name_some(things: Sequence[object], most: int = 3) -> str:
    others = len(things) - most
    return ", ".join(map(str, things[:most])) + f" and {others:,} more" * (others > 0)


def variable_in_units(attrs: Mapping[Any, Any]) -> str:
    """What was read, from the attributes of maps. Those of format 1 have no units."""
    return " in ".join(filter(None, (attrs.get("input_variable"), attrs.get("input_units"))))


def as_keyword(name: str, value: str) -> str:
    """Python's spelling."""
    if value == "False":
        return f"{name}=False"
    return f"{name}={value!r}" if value else f"`{name}`"


def spelled(text: str, spelling: Spelling = as_keyword) -> str:
    """A marked text or a `Message`, with its options as an interface spells them."""
    return _MARK.sub(lambda mark: spelling(mark[1], mark[2] or ""), marked(text))


def marked(text: object) -> str:
    """The text of a `Message` or an error with its marks, to be part of a longer message."""
    return getattr(text, "marked", None) or str(text)


def options_in(text: str) -> list[str]:
    return list(dict.fromkeys(name for name, _ in _MARK.findall(marked(text))))


class Message(str):
    """Reads as Python spells options, and keeps its marks for other interfaces."""

    marked: str

    def __new__(cls, text: object) -> "Message":
        message = super().__new__(cls, spelled(marked(text)))
        message.marked = marked(text)
        return message
