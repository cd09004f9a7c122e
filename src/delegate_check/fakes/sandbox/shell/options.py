"""Options of the shell's commands. One that we lack is a gap of ours, since the real command may have it."""

import getopt
from collections.abc import Sequence

from delegate_check.harness.program_endings import NotModelled


def read_options(
    name: str, words: Sequence[str], short: str = "", long: Sequence[str] = (), *, anywhere: bool = True
) -> tuple[dict[str, str], list[str]]:
    """The options by the name that they were given under, and the operands."""
    try:
        options, operands = (getopt.gnu_getopt if anywhere else getopt.getopt)(list(words), short, list(long))
    except getopt.GetoptError as error:
        raise NotModelled(f"the option `{error.opt[:60]}` of {name}") from None
    return dict(options), operands


def read_number(name: str, word: str) -> int:
    if not (word.isascii() and word.removeprefix("-").isdigit() and len(word) < 19):
        raise NotModelled(f"`{word[:60]}` as a number for {name}")
    return int(word)
