"""CUDA source as text: its comments and literals, and characters that do not belong in it."""

import re
import unicodedata

COMMENT_OR_LITERAL = re.compile(
    r"""//[^\n]*|/\*.*?(?:\*/|\Z)|"(?:\\.|[^"\\\n])*+"?|'(?:\\.|[^'\\\n])'""", re.DOTALL
)
_NOT_UTF8 = "\N{REPLACEMENT CHARACTER}"
_ODD = re.compile(r"[^\0-\x7f\w]")


def without_comments(text: str) -> str:
    """And without literals. Every line stays where it was."""
    return COMMENT_OR_LITERAL.sub(lambda found: " " + "\n" * found[0].count("\n"), text)


def odd_character(text: str, line: int) -> str:
    """Names the one nearest above an error, if any: on a screen most look like plain ones."""
    lines = text.split("\n")
    if 0 < line <= len(lines) and f"{_NOT_UTF8}\\" in lines[line - 1].partition("//")[0]:
        return "this line is not UTF-8, and part of a character reads as \\: save the file as UTF-8"
    code = without_comments(text).split("\n")[:line]
    for number in range(len(code), 0, -1):
        if found := _ODD.search(code[number - 1]):
            name = f"U+{ord(found[0]):04X} {unicodedata.name(found[0], '')}".strip()
            what = "a byte that is not UTF-8" if found[0] == _NOT_UTF8 else f"the character {name}"
            return f"line {number} has {what}, which only a comment or a string may hold"
    return ""
