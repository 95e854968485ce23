"""Reads YAML that people type, as nodes that remember their line, for plans and manifests."""

from collections.abc import Collection
from dataclasses import dataclass
from typing import NoReturn

import yaml

from judge.challenge.expressions import MAX_LENGTH, Expression, ExpressionError
from judge.records.errors import did_you_mean

MAX_CHARACTERS = 65536
MAX_DEPTH = 16


class DocumentError(Exception):
    def __init__(self, line: int, cause: str) -> None:
        super().__init__(cause)
        self.line = line


@dataclass(frozen=True)
class Node:
    """A value of the document. Scalars stay text: YAML's guesses at their types never apply."""

    value: "str | list[Node] | dict[str, Node]"
    line: int

    def fail(self, cause: str) -> NoReturn:
        raise DocumentError(self.line, cause)

    def text(self) -> str:
        if not isinstance(self.value, str):
            self.fail("expected a single value, not a list or a mapping")
        return self.value

    def entries(self) -> "dict[str, Node]":
        if self.value == "":
            return {}
        if not isinstance(self.value, dict):
            self.fail("expected 'name: value' pairs (with a space after each colon)")
        return self.value

    def fields(self, required: Collection[str], optional: Collection[str]) -> "dict[str, Node]":
        """A mapping with fixed keys, in any letter case."""
        known = [*required, *optional]
        found: dict[str, Node] = {}
        for key, node in self.entries().items():
            if key.lower() not in known:
                node.fail(f"unknown key '{key}'; {did_you_mean(key, known)}")
            if found.setdefault(key.lower(), node) is not node:
                node.fail(f"'{key}' is given twice")
        for key in required:
            if key not in found:
                self.fail(f"'{key}' is missing")
        return found

    def items(self) -> "list[Node]":
        """A list. A lone value is a list of one, and `[cdiv(M, 4)]` is put together again."""
        if not isinstance(self.value, list):
            return [self] if self.value else []
        items: list[Node] = []
        for item in self.value:
            if items and _was_cut(items[-1], "()"):
                items[-1] = Node(f"{items[-1].value}, {item.text()}", items[-1].line)
            else:
                items.append(item)
        return items

    def expression(self, names: Collection[str]) -> Expression:
        try:
            return Expression.parse(self.text(), names)
        except ExpressionError as error:
            self.fail(str(error))

    def number(self) -> float:
        try:
            return self.expression(()).value({})
        except ExpressionError as error:
            self.fail(str(error))


def _was_cut(node: Node, *brackets: str) -> bool:
    """Whether YAML has ended this text at a comma between such brackets."""
    text = node.value
    if not isinstance(text, str) or len(text) > MAX_LENGTH:
        return False
    return any(text.count(pair[0]) > text.count(pair[1]) for pair in brackets)


def read_document(text: str, first_line: int = 1) -> Node:
    if len(text) > MAX_CHARACTERS:
        raise DocumentError(first_line, f"longer than {MAX_CHARACTERS} characters")
    try:
        _check_structure(text, first_line)
        root = yaml.compose(text, yaml.BaseLoader)
    except yaml.MarkedYAMLError as error:
        mark = error.problem_mark
        cause = ": ".join(part for part in (error.context, error.problem) if part)
        line = first_line + (mark.line if mark else 0)
        raise DocumentError(line, f"not valid YAML: {cause}") from None
    except yaml.reader.ReaderError as error:
        line = first_line + text.count("\n", 0, error.position)
        raise DocumentError(line, "not valid YAML: it holds a control character") from None
    return Node("", first_line) if root is None else _convert(root, first_line)


def _check_structure(text: str, first_line: int) -> None:
    """Refuses what would make the tree larger than its text, or deeper than the stack."""
    depth = 0
    for event in yaml.parse(text, yaml.BaseLoader):
        line = first_line + (event.start_mark.line if event.start_mark else 0)
        depth += isinstance(event, yaml.CollectionStartEvent)
        depth -= isinstance(event, yaml.CollectionEndEvent)
        if isinstance(event, yaml.AliasEvent):
            raise DocumentError(line, "YAML aliases are not supported; write the value out")
        if depth > MAX_DEPTH:
            raise DocumentError(line, f"nested more than {MAX_DEPTH} levels deep")


def _convert(node: yaml.Node, first_line: int) -> Node:
    line = first_line + node.start_mark.line
    if isinstance(node, yaml.ScalarNode):
        return Node(node.value.strip(), line)
    if isinstance(node, yaml.SequenceNode):
        return Node([_convert(item, first_line) for item in node.value], line)
    assert isinstance(node, yaml.MappingNode)
    entries: dict[str, Node] = {}
    for key_node, value in node.value:
        key, converted = _convert(key_node, first_line), _convert(value, first_line)
        last = next(reversed(entries), "")
        # In `{kernel: attend<64, true>, grid: cdiv(M, 4)}`, YAML takes `true>` and `4)` for keys.
        bare = node.flow_style and converted.value == ""
        if bare and last and _was_cut(entries[last], "()", "<>"):
            entries[last] = Node(f"{entries[last].value}, {key.text()}", entries[last].line)
        elif key.text() in entries:
            key.fail(f"'{key.text()}' is given twice")
        else:
            entries[key.text()] = Node(converted.value, key.line)
    return Node(entries, line)
