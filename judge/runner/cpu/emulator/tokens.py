"""The preprocessor's output as tokens that can be rewritten in place, so that no line moves."""

import re
from collections.abc import Iterator
from dataclasses import dataclass

_MARKER = re.compile(r'^# (\d+) "(.*)".*\n', re.MULTILINE)
# Punctuation comes one character at a time, as nvcc also reads `<< <` as the start of a launch.
_TOKEN = re.compile(
    r"""((?:\s|^\#.*)*+)
    ( (?:u8|[uUL])?R"([^(\s]{0,16})\((?s:.*?)\)\3"
    | "(?:\\.|[^"\\\n])*+" | '(?:\\.|[^'\\\n])++'
    | \d(?:'?[\w.])*+ | [\w$\\]++ | \S | \Z )""",
    re.VERBOSE | re.MULTILINE,
)
_CLOSERS = {"(": ")", "[": "]", "{": "}"}


class Untranslatable(Exception):
    def __init__(self, line: int, construct: str) -> None:
        super().__init__(construct)
        self.line, self.construct = line, construct


@dataclass(slots=True)
class Token:
    word: str
    """As the submission has it."""
    line: int
    before: str
    """Space, directives and whole headers."""
    text: str
    """What is written in its place."""


class Tokens:
    """Those of the submission itself. Headers are named by absolute paths, and pass through."""

    def __init__(self, preprocessed: str) -> None:
        self._tokens: list[Token] = []
        before, *pieces = _MARKER.split(preprocessed)
        skipped = [before]
        markers = _MARKER.finditer(preprocessed)
        for marker, text in zip(markers, pieces[2::3], strict=True):
            skipped.append(marker[0])
            if marker[2].startswith(("/", "<")):
                skipped.append(text)
                continue
            line = int(marker[1])
            for space, word, _ in _TOKEN.findall(text):
                line += space.count("\n")
                skipped.append(space)
                if word:
                    self._tokens.append(Token(word, line, "".join(skipped), word))
                    line += word.count("\n")
                    skipped = []
        self._after = "".join(skipped)
        self._partners = self._pair_brackets()

    def __len__(self) -> int:
        return len(self._tokens)

    def __getitem__(self, index: int) -> Token:
        return self._tokens[index]

    def word(self, index: int) -> str:
        return self._tokens[index].word if 0 <= index < len(self._tokens) else ""

    def spells(self, index: int, characters: str) -> bool:
        return all(self.word(index + i) == character for i, character in enumerate(characters))

    def partner(self, index: int) -> int:
        """The bracket that matches this one, or for any other token, itself."""
        return self._partners.get(index, index)

    def outermost(self, start: int) -> Iterator[int]:
        """From `start` on, giving only the opening bracket of each bracketed group."""
        index = start
        while index < len(self._tokens) and self.partner(index) >= index:
            yield index
            index = self.partner(index) + 1
        raise Untranslatable(self._tokens[start].line, "a statement whose end cannot be found")

    def statement_start(self, index: int) -> int:
        while index and self.word(index - 1) not in (";", "{", "}", "(", "["):
            label = self.word(index - 1) == ":" and ":" not in map(self.word, (index - 2, index))
            if label:
                break
            index = self.partner(index - 1)
        return index

    def copy(self, start: int, end: int) -> str:
        """The tokens from `start` up to `end`, on one line."""
        return "".join(" " * bool(token.before) + token.text for token in self._tokens[start:end])

    def take(self, start: int, end: int) -> str:
        """Removes those tokens, and returns their copy."""
        taken = self.copy(start, end)
        for token in self._tokens[start:end]:
            token.text = ""
        return taken

    def render(self) -> str:
        return "".join(token.before + token.text for token in self._tokens) + self._after

    def _pair_brackets(self) -> dict[int, int]:
        partners, opened = {}, []
        for index, token in enumerate(self._tokens):
            if token.word in _CLOSERS:
                opened.append(index)
            elif opened and token.word == _CLOSERS[self.word(opened[-1])]:
                partners[index] = opened.pop()
                partners[partners[index]] = index
        return partners
