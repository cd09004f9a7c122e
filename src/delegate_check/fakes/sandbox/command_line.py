"""Reads the command line of a coding CLI, by a table of what its real program is known to accept and to refuse.

The real programs have hidden options, and gain more with each release. So whatever a table lacks is a gap of ours, and
never the subject's mistake.
"""

import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Literal

from delegate_check.fakes.sandbox.coding_cli import NoTurn
from delegate_check.harness.program_endings import NotModelled

Problem = Literal["unexpected", "misplaced", "no value", "needless value", "bad value", "repeated", "conflict"]
ANYTHING, NOT_EMPTY = ".*", ".+"


@dataclass(frozen=True)
class Option:
    names: str
    """Separated by spaces. It is stored under the first."""
    takes: Literal["nothing", "value", "optional value", "boolean", "list"] = "nothing"
    accepts: str = ANYTHING
    """A pattern. The real program refuses every other value."""
    known: str = ANYTHING
    """A pattern. We cannot tell what the real program does with any other value."""
    hidden: str | None = None
    """A value that it also accepts, and does not list among the choices."""
    commands: tuple[str, ...] = ()
    """Those that it may follow, if not all."""
    repeatable: bool = False
    conflicts: tuple[str, ...] = ()
    """Options that may not follow the same command."""

    @property
    def name(self) -> str:
        return self.names.split()[0]


def switches(*names: str, commands: tuple[str, ...] = ()) -> list[Option]:
    return [Option(name, commands=commands) for name in names]


@dataclass(frozen=True)
class Grammar:
    program: str
    options: Sequence[Option]
    absent: Sequence[str]
    """Options that callers try, and that the real program is known to lack."""
    commands: Mapping[tuple[str, str], str]
    """For a command and a word after it, the subcommand that the word selects."""
    other_commands: Mapping[str, str]
    """For a command, the pattern of its other subcommands, which we do not model."""
    complaints: Mapping[Problem, str]
    """What the real program says. A problem that is not listed is one of which we do not know the outcome."""
    refuse: Callable[[str, "CommandLine"], NoTurn]
    """Makes the program's ending from a complaint."""
    help: Callable[[str], NoTurn]
    version: str
    joins_short_options: bool = True
    """Whether `-mNAME` is `-m NAME`, and `-pc` is `-p -c`."""
    value_may_look_like_option: bool = False
    all_repeatable: bool = False


@dataclass
class CommandLine:
    command: str
    given: list[tuple[str, str]] = field(default_factory=list)
    """Each option's first name with each of its values, in order. A switch has an empty value."""
    positionals: list[str] = field(default_factory=list)
    after_separator: list[str] = field(default_factory=list)

    @property
    def options(self) -> dict[str, str]:
        """The last value of each."""
        return dict(self.given)

    @property
    def operands(self) -> list[str]:
        return [*self.positionals, *self.after_separator]

    def values(self, name: str) -> list[str]:
        return [value for option, value in self.given if option == name]


def read_command_line(grammar: Grammar, argv: Sequence[str]) -> CommandLine:
    return _Reader(grammar, argv).read()


def _is_option(word: str) -> bool:
    return word.startswith("-") and word != "-"


class _Reader:
    def __init__(self, grammar: Grammar, argv: Sequence[str]) -> None:
        self.grammar, self.line = grammar, CommandLine(grammar.program)
        self.by_name = {name: option for option in grammar.options for name in option.names.split()}
        self.words = list(reversed(argv[1:]))
        self.seen: set[Option] = set()
        """Since the last command."""

    def read(self) -> CommandLine:
        grammar, line = self.grammar, self.line
        while self.words and (word := self.words.pop()) != "--":
            if _is_option(word):
                self.add_option(word)
            elif command := grammar.commands.get((line.command, word)):
                line.command, line.positionals, self.seen = command, [], set()
            elif not line.positionals and re.fullmatch(grammar.other_commands.get(line.command, "(?!)"), word, re.S):
                raise NotModelled(f"the {grammar.program} command {word[:40]}")
            else:
                line.positionals.append(word)
        line.after_separator = self.words[::-1]
        return line

    def add_option(self, word: str) -> None:
        grammar = self.grammar
        is_short = grammar.joins_short_options and not word.startswith("--")
        spelled, attached, value = (word[:2], word[2:], word[2:].removeprefix("=")) if is_short else word.partition("=")
        facts = {"word": word, "spelled": spelled}
        if not (option := self.by_name.get(spelled)):
            # No option's name holds a space. So this is a prompt, with no `--` before it.
            if spelled in grammar.absent or re.search(r"\s", word.partition("=")[0]):
                raise self.problem("unexpected", **facts)
            raise NotModelled(f"the {grammar.program} option {spelled[:40]}")
        if option.commands and self.line.command not in option.commands:
            raise self.problem("misplaced", **facts)
        if option.name == "--help":
            raise grammar.help(word)
        if option.name == "--version":
            raise NoTurn("", 0, stdout=f"{grammar.version}\n")
        facts |= {"name": option.name, "kind": option.name.rpartition("-")[2]}
        if attached and option.takes == "nothing":
            if not is_short:
                raise self.problem("needless value", **facts, value=value)
            self.words.append(f"-{attached}")
            value = ""
        values = [value] if attached else self.following_values(option, facts)
        self.check(option, values, facts)
        self.seen.add(option)
        self.line.given += [(option.name, value) for value in values]

    def following_values(self, option: Option, facts: dict[str, str]) -> list[str]:
        words = self.words
        if option.takes == "nothing":
            return [""]
        if option.takes == "boolean":
            return [words.pop() if words and words[-1] in ("true", "false") else "true"]
        if option.takes == "optional value":
            return [words.pop() if words and not _is_option(words[-1]) else ""]
        if not words or (_is_option(words[-1]) and not self.grammar.value_may_look_like_option):
            raise self.problem("no value", **facts)
        values = [words.pop()]
        while option.takes == "list" and words and not _is_option(words[-1]):
            values.append(words.pop())
        return values

    def check(self, option: Option, values: list[str], facts: dict[str, str]) -> None:
        if option in self.seen and not (option.repeatable or self.grammar.all_repeatable):
            raise self.problem("repeated", **facts)
        for other in sorted(self.seen, key=lambda seen: seen.name):
            if other.name in option.conflicts or option.name in other.conflicts:
                raise self.problem("conflict", **facts, other=other.name)
        for value in values:
            if not re.fullmatch(option.known, value, re.S):
                raise NotModelled(f"`{value[:40]}` as the value of the {self.grammar.program} option {option.name}")
            if value != option.hidden and not re.fullmatch(option.accepts, value, re.S):
                is_list_of_words = re.fullmatch(r"[\w|-]+", option.accepts)
                choices = option.accepts.replace("|", ", ") if is_list_of_words else "in its --help"
                raise self.problem("bad value", **facts, value=value, choices=choices)

    def problem(self, problem: Problem, **facts: str) -> Exception:
        if complaint := self.grammar.complaints.get(problem):
            return self.grammar.refuse(complaint.format(**facts), self.line)
        return NotModelled(f"the {self.grammar.program} option {facts['spelled'][:40]}, {problem}")
