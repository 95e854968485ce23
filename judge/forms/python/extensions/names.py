"""Which names a piece of C++ declares outside functions and classes. It errs toward too many."""

import re
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field

_LITERAL = r"""R"(\w{0,16})\(.*?\)\1"|"(?:\\.|[^"\\\n])*+"|(?<![\da-fA-F])'(?:\\.|[^'\\\n])++'"""
_NOT_CODE = re.compile(rf"//[^\n]*+|/\*.*?\*/|{_LITERAL}", re.DOTALL)
_DIRECTIVE = re.compile(r"^[ \t]*+#(?:\\\n|[^\n])*+", re.MULTILINE)
_DEFINITION = re.compile(r"^[ \t]*+#[ \t]*+(define|undef)[ \t]++(\w++)", re.MULTILINE)
_UP_TO_BRACE = re.compile(r"[^{}]*+[{}]")
_OPENS_NAMESPACE = re.compile(r'\bnamespace\b\s*+(\w*+)|\bextern\s*+""\s*+$')
_OPENS_ENUM = re.compile(r"\benum\b(?!\s++(?:class|struct)\b)")
_ATTRIBUTE = re.compile(
    r"\b(?:__attribute__|__launch_bounds__)\s*+\((?:[^()]|\((?:[^()]|\([^()]*+\))*+\))*+\)"
)
_PARENTHESES = re.compile(r"\((?:[^()]|\([^()]*+\))*+\)")
_DECLARED = re.compile(r"(?<![\w:])([A-Za-z_]\w*+)(?=\s*+(?:[(;=\[{]|:(?!:)))")
IDENTIFIER = re.compile(r"\b[A-Za-z_]\w*+")


@dataclass
class Names:
    declared: dict[str, set[str]] = field(default_factory=lambda: defaultdict(set))
    """By outermost namespace, which is "" for the global one."""
    macros: set[str] = field(default_factory=set)
    bodies: list[str] = field(default_factory=list)
    """Of its functions and classes."""


def code_of(text: str) -> str:
    """Without comments, and with each literal emptied."""
    return _NOT_CODE.sub(lambda found: " " if found[0][0] == "/" else '""', text)


def read_names(code: str) -> Names:
    names = Names()
    for directive, name in _DEFINITION.findall(code):
        names.macros.add(name) if directive == "define" else names.macros.discard(name)
    pieces = (found[0] for found in _UP_TO_BRACE.finditer(_DIRECTIVE.sub("", code) + "}"))
    scopes: list[str] = []
    for piece in pieces:
        declared = names.declared[next(filter(None, scopes), "")]
        outline = _PARENTHESES.sub("()", _ATTRIBUTE.sub("", piece))
        declared.update(name for name in _DECLARED.findall(outline) if name != "operator")
        head = outline[:-1].rpartition(";")[2]
        if piece[-1] == "}":
            del scopes[-1:]
        elif namespace := _OPENS_NAMESPACE.search(head):
            scopes.append(namespace[1] or "")
        elif _OPENS_ENUM.search(head):
            declared.update(IDENTIFIER.findall(_rest_of_block(pieces)))
        else:
            names.bodies.append(_rest_of_block(pieces))
    return names


def _rest_of_block(pieces: Iterator[str]) -> str:
    depth, block = 1, []
    for piece in pieces:
        block.append(piece)
        if not (depth := depth + (1 if piece[-1] == "{" else -1)):
            break
    return "".join(block)
