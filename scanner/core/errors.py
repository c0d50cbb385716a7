"""The errors that users can repair. Each message is one line: the file, the place and the repair."""

from collections.abc import Iterable
from difflib import get_close_matches


class InputError(Exception):
    """A file or device cannot be used as it is."""


class OptionError(InputError):
    """The options ask for something impossible."""


def suggest(word: str, choices: Iterable[str]) -> str:
    """Return the end of a message: the choice nearest to a mistyped word, or failing that the first few choices."""
    by_key = {choice.casefold(): choice for choice in choices}
    if near := get_close_matches(typed := word.casefold(), by_key, n=5):
        swapped = [each for each in near if sorted(each) == sorted(typed)]
        return f"did you mean '{by_key[(swapped or near)[0]]}'?"
    return f"choose from {abridge(by_key.values(), 20)}"


def abridge(names: Iterable[str], most: int = 4) -> str:
    """Return a list of names short enough for a message."""
    listed = list(names)
    return ", ".join(listed[:most]) + (f" and {len(listed) - most:,} more" if len(listed) > most else "")
