"""Turns the grammar's reading of a command line into our tree.

The grammar binds redirects more loosely than bash does, which is put right here. Where its reading of the text cannot
be confirmed, the line is not modelled rather than guessed at.
"""

import itertools
import re
import shlex
from collections.abc import Iterable, Iterator
from dataclasses import replace

from tree_sitter import Node

from delegate_check.fakes.sandbox.shell.grammar import BLANKS, Document, read, reprint, syntax_tree, walk
from delegate_check.fakes.sandbox.shell.quoting import as_bytes, as_text, read_ansi_c, read_in_quotes, read_unquoted
from delegate_check.fakes.sandbox.shell.tree import (
    Command,
    For,
    Group,
    If,
    Job,
    Loop,
    Parameter,
    Pipeline,
    Redirect,
    Script,
    Simple,
    Substitution,
    Text,
    Word,
)
from delegate_check.harness.program_endings import NotModelled

MAX_NESTING = 32
_DELIMITER = b"END_OF_THE_DOCUMENT"
_EXPANSIONS = {"simple_expansion", "expansion", "command_substitution", "arithmetic_expansion"}
_CLOSED_QUOTES = re.compile(r"""(?s)^(?:[^'"\\]|\\.|'[^']*'|"(?:[^"\\]|\\.)*+")*+""")
_PARAMETER = re.compile(
    r"\$([A-Za-z_]\w*|[\d?!$#])|\$\{([A-Za-z_]\w*|[\d?!$#]|PIPESTATUS\[\d\])(?::-([\w./~-]*)|(?<=\w)%([\w./-]+))?\}",
    re.ASCII,
)


class BadSyntax(Exception):
    """The real shell would refuse the line too."""


class OpenQuote(BadSyntax):
    """A terminal waits for the rest."""


def parse(line: str, *, dash: bool = False) -> Script:
    source = as_bytes(line) + b"\n"
    reading = read(source)
    if reading.is_sound:
        return _Reader(source, reading.documents, dash).script(reading.root.children)
    if not re.search(r"<<|\$['(]|[`#]", line):
        try:
            shlex.split(line)
        except ValueError:
            if dash:
                raise OpenQuote("Syntax error: Unterminated quoted string") from None
            quote = _CLOSED_QUOTES.sub("", line)[:1]
            raise OpenQuote(f"unexpected EOF while looking for matching `{quote}'") from None
    tokens = (node.text for node in walk(reading.root) if not node.child_count and node.text)
    if any(pair in ((b"&", b";"), (b";", b";")) for pair in itertools.pairwise(tokens)):
        raise BadSyntax('Syntax error: ";" unexpected' if dash else "syntax error near unexpected token `;'")
    raise NotModelled("a command line that the shell grammar cannot read")


class _Reader:
    def __init__(self, source: bytes, documents: dict[int, Document], dash: bool, depth: int = 0) -> None:
        self.source, self.documents, self.dash, self.depth = source, documents, dash, depth

    def text(self, node: Node) -> str:
        return as_text(self.source[node.start_byte : node.end_byte])

    def refusal(self, node: Node) -> NotModelled:
        return NotModelled(f"the shell syntax `{self.text(node).strip()[:60]}`")

    def script(self, nodes: Iterable[Node]) -> Script:
        self.depth += 1
        if self.depth > MAX_NESTING:
            raise NotModelled(f"shell syntax nested over {MAX_NESTING} deep")
        jobs: Script = []
        for node in nodes:
            if node.type == "&":
                jobs[-1].background = True
                jobs[-1].text = reprint(node.prev_sibling or node, self.source)
            elif node.is_named and node.type != "comment":
                jobs.append(self.job(node))
        self.depth -= 1
        return jobs

    def job(self, root: Node) -> Job:
        """Reads the commands and operators from left to right, whatever shape the grammar gave them."""
        pipelines, ahead = [Pipeline()], [root]
        while ahead:
            node = ahead.pop()
            commands = pipelines[-1].commands
            if node.type in ("list", "pipeline", "negated_command", "redirected_statement"):
                if node.children[0].type.endswith("_redirect"):
                    commands.append(Simple([]))
                ahead += reversed(node.children)
            elif node.type in ("&&", "||"):
                pipelines.append(Pipeline(node.type))
            elif node.type == "!":
                if commands:
                    raise BadSyntax("syntax error near unexpected token `!'")
                pipelines[-1].negated = True
            elif node.type.endswith("_redirect"):
                self.add_redirect(commands[-1], node)
            elif node.type not in ("|", "comment"):
                commands.append(self.command(node))
                commands[-1].line = node.start_point[0] + 1
        return Job(pipelines)

    def command(self, node: Node) -> Command:
        children = node.children
        match node.type:
            case "command" | "variable_assignments":
                return self.simple(children)
            case "variable_assignment":
                return self.simple([node])
            case "declaration_command" | "unset_command":
                return Simple([self.declared(child) for child in children])
            case "test_command":
                return self.test(node)
            case "subshell" | "compound_statement" if children[0].type in ("(", "{"):
                return Group(self.script(children), subshell=node.type == "subshell")
            case "if_statement":
                clauses = [child for child in children if child.type in ("elif_clause", "else_clause")]
                first = [child for child in children if child not in clauses]
                return If([self.branch(part) for part in (first, *(clause.children for clause in clauses))])
            case "while_statement":
                return Loop(self.script(children[:-1]), self.script(children[-1].children), children[0].type == "until")
            case "for_statement" if [children[0].type, children[2].type] == ["for", "in"]:
                values = self.words(node.children_by_field_name("value"))
                return For(self.text(children[1]), values, self.script(children[-1].children))
        raise self.refusal(node)

    def branch(self, nodes: list[Node]) -> tuple[Script, Script]:
        then = next((index for index, node in enumerate(nodes) if node.type == "then"), 0)
        return self.script(nodes[:then]), self.script(nodes[then:])

    def simple(self, nodes: list[Node]) -> Simple:
        command = Simple([])
        run: list[Node] = []
        for node in nodes:
            if node.type == "variable_assignment":
                command.assignments.append(self.assignment(node))
            elif node.type.endswith("_redirect"):
                command.words += self.words(run)
                run = []
                self.add_redirect(command, node)
            else:
                run.append(node)
        command.words += self.words(run)
        return command

    def assignment(self, node: Node) -> tuple[str, Word]:
        name, operator, *value = node.children
        if (name.type, operator.type) != ("variable_name", "="):
            raise self.refusal(node)
        return self.text(name), [part for child in value for part in self.word(child)]

    def declared(self, node: Node) -> Word:
        if node.type != "variable_assignment":
            return self.word(node)
        name, value = self.assignment(node)
        if value and isinstance(value[0], Text) and value[0].text.startswith("~"):
            raise self.refusal(node)
        return [Text(f"{name}=", quoted=True), *_quoted(value)]

    def test(self, node: Node) -> Simple:
        leaves = list(self.operands(node))
        if leaves[0].type == "[" or (self.dash and all(leaf.type not in "&& || < > ( )" for leaf in leaves)):
            return Simple(self.words(leaves))
        words = self.words(leaves[1:-1])
        if self.dash or any(
            re.search(r"[*?\[]", self.text(leaf)) for leaf in leaves[1:-1] if leaf.type != "simple_expansion"
        ):
            raise self.refusal(node)
        return Simple([[Text("test", quoted=True)], *map(_quoted, words)])

    def operands(self, root: Node) -> Iterator[Node]:
        ahead = [root]
        while ahead:
            node = ahead.pop()
            if node.type in ("test_command", "unary_expression", "binary_expression"):
                ahead += reversed(node.children)
            else:
                yield node

    def add_redirect(self, command: Command, node: Node) -> None:
        children = list(node.children)  # The node keeps its own list, and a reading is used again.
        number = int(self.text(children.pop(0))[:9]) if children[0].type == "file_descriptor" else None
        operator, *rest = children
        if not rest:
            raise self.refusal(node)
        target, *arguments_after = self.words(rest)
        self.add_arguments(command, node, arguments_after)
        match operator.type:
            case "<" if operator.start_byte in self.documents:
                command.redirects.append(
                    Redirect(number or 0, "<<", self.document(self.documents[operator.start_byte]))
                )
            case "<<<" if self.dash:
                raise BadSyntax("Syntax error: redirection unexpected")
            case "<<<":
                command.redirects.append(Redirect(number or 0, "<<", [*target, Text("\n", quoted=True)]))
            case "<":
                command.redirects.append(Redirect(number or 0, "<", target))
            case ">" | ">>" | ">&":
                command.redirects.append(Redirect(1 if number is None else number, operator.type, target))
            case "&>" | "&>>" if not self.dash:
                command.redirects += [Redirect(1, operator.type[1:], target), Redirect(2, ">&", [Text("1", True)])]
            case _:
                raise self.refusal(node)

    def add_arguments(self, command: Command, node: Node, words: list[Word]) -> None:
        if isinstance(command, Simple):
            command.words += words
        elif words:
            raise self.refusal(node)

    def document(self, document: Document) -> Word:
        body = self.source[document.start : document.end]
        body = re.sub(rb"(?m)^\t+", b"", body) if document.strip_tabs else body
        if document.literal:
            return [Text(as_text(body), quoted=True)]
        opening, delimiter = b":<<%b\n" % _DELIMITER, _DELIMITER + b"\n"
        alone = _Reader(opening + body + delimiter, {}, self.dash, self.depth)
        root = syntax_tree(alone.source)
        parsed = next((node for node in walk(root) if node.type == "heredoc_body"), None)
        if root.has_error or parsed is None:
            raise NotModelled("the expansions in this here-document")
        return alone.interpolated(parsed, len(opening), len(opening + body), escapable="$`\\")

    def words(self, nodes: list[Node]) -> list[Word]:
        """Only blanks separate words, although the grammar sometimes splits one."""
        words: list[Word] = []
        for index, node in enumerate(nodes):
            gap = self.source[nodes[index - 1].end_byte : node.start_byte] if index else b" "
            if not BLANKS.fullmatch(gap):
                raise self.refusal(node)
            if gap.replace(b"\\\n", b""):
                words.append([])
            words[-1] += self.word(node)
        return words

    def word(self, node: Node) -> Word:
        match node.type:
            case "command_name" | "concatenation":
                return [part for child in node.children for part in self.word(child)]
            case "raw_string":
                return [Text(self.text(node)[1:-1], quoted=True)]
            case "ansi_c_string" if self.dash:
                raise self.refusal(node)
            case "ansi_c_string":
                return [Text(read_ansi_c(self.text(node)[2:-1]), quoted=True)]
            case "string":
                return self.interpolated(node, node.start_byte + 1, node.end_byte - 1, escapable='$`\\"')
            case kind if kind in _EXPANSIONS:
                return [self.expansion(node, quoted=False)]
        if node.child_count or (node.type == "$" and self.source[node.end_byte :][:1] in b'"`'):
            raise self.refusal(node)
        return [*read_unquoted(self.text(node))]

    def interpolated(self, node: Node, start: int, end: int, escapable: str) -> Word:
        """The grammar's text nodes leave out line breaks, so text is whatever lies between the expansions."""
        word: Word = []
        for child in node.children:
            if child.type in _EXPANSIONS:
                begins = child.end_byte - len(self.source[child.start_byte : child.end_byte].lstrip())
                word += [read_in_quotes(as_text(self.source[start:begins]), escapable), self.expansion(child, True)]
                start = child.end_byte
        return [*word, read_in_quotes(as_text(self.source[start:end]), escapable)]

    def expansion(self, node: Node, quoted: bool) -> Parameter | Substitution:
        text = self.text(node).lstrip()
        if node.type == "command_substitution" and not (text.startswith("`") and "\\" in text):
            if any(child.type == "file_redirect" for child in node.children):
                raise self.refusal(node)
            return Substitution(self.script(node.children), quoted)
        if not (match := _PARAMETER.fullmatch(text)):
            raise self.refusal(node)
        default: Word | None = None if match[3] is None else [Text(match[3], quoted)]
        return Parameter(match[1] or match[2], quoted, default, match[4] or "")


def _quoted(word: Word) -> Word:
    """The same word where bash does not split it."""
    return [replace(part, quoted=True) for part in word]
