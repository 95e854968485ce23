"""Rewrites `__shared__` and `__device__` variables so that the runtime knows where each lies.

    __shared__ float tile[32][33];

becomes a typedef of the same shape, and a reference to storage with a margin on each side. The
reference is static, so lambdas need not capture it, just as with the original.
"""

from judge.runner.cpu.emulator.tokens import Tokens, Untranslatable

SPACES = ("__shared__", "__device__", "__constant__", "__managed__")
ATTRIBUTES = ("__attribute__", "alignas", "__launch_bounds__")
_KEPT_AS_WRITTEN = {"extern", "const", "constexpr", "inline", "operator", "("}


def rewrite_declaration(tokens: Tokens, keyword: int) -> None:
    """Functions only lose the keyword, and so do variables that cannot be written."""
    tokens[keyword].text = ""
    if tokens.word(keyword - 1) == "]" or tokens.word(keyword + 1) in ("{", "-"):  # A lambda.
        return
    if "__host__" in (tokens.word(keyword - 1), tokens.word(keyword + 1)):
        return
    start = tokens.statement_start(keyword)
    if tokens.word(start) == "template" and tokens.word(keyword) != "__shared__":
        return
    parts = _parts(tokens, start)
    words = {tokens.word(index) for index in parts}
    head = {tokens.word(index) for index in _before_initialiser(tokens, parts)}
    for index in parts:
        if tokens.word(index) in SPACES:
            tokens[index].text = ""
    if "__shared__" not in words and head & _KEPT_AS_WRITTEN:
        return
    if not (names := _declared_names(tokens, parts)):
        raise Untranslatable(tokens[keyword].line, f"this form of {tokens.word(keyword)} variable")

    space = next((kind for kind in ("shared", "managed") if f"__{kind}__" in words), "variable")
    end = tokens[parts[-1]]
    if space != "shared" and words & {"=", "{"}:
        for name in map(tokens.word, names):
            end.text += (
                f"{_tag(name)} static constexpr auto judge_declared_{name} = &::judge_cpu::"
                f"in_place<&{name}, ::judge_cpu::Space::{space}, judge_name_{name}>;"
            )
        return

    for index in range(start, parts[-1]):
        if tokens.word(index) in ATTRIBUTES:
            tokens.take(index, tokens.partner(index + 1) + 1)
    for index in parts:
        if tokens.word(index) in ("static", "extern"):
            tokens[index].text = ""
    tokens[start].text = "typedef " + tokens[start].text
    for index in names:
        name = tokens.word(index)
        kind = tokens[index].text = f"judge_type_{name}"
        if "extern" in words:
            end.text += f" static {kind}& {name} = *({kind}*)::judge_cpu::dynamic_shared.bytes;"
        else:
            end.text += (
                f"{_tag(name)} static constexpr {kind}& {name} = ::judge_cpu::"
                f"storage<{kind}, ::judge_cpu::Space::{space}, judge_name_{name}>.value;"
            )


def _tag(name: str) -> str:
    """Named after the variable alone, so that the host's pass and the device's agree on it."""
    return f' struct judge_name_{name} {{ static const char* text() {{ return "{name}"; }} }};'


def _parts(tokens: Tokens, start: int) -> list[int]:
    """The declaration's own tokens, without attributes and template arguments.

    They end at its semicolon, or at a function's parameters.
    """
    parts: list[int] = []
    depth, initialising = 0, False
    for index in tokens.outermost(start):
        word, previous = tokens.word(index), tokens.word(index - 1)
        if word == ";" or word == "operator":
            return [*parts, index]
        if word in ATTRIBUTES or previous in (*ATTRIBUTES, "decltype"):
            continue
        if word == "<" and not initialising and previous.isidentifier():
            depth += 1
        elif word == ">" and depth:
            depth -= 1
        elif not depth:
            parts.append(index)
            initialising = word == "=" or (initialising and word != ",")
            if word == "(" and not initialising:
                break
    return parts


def _before_initialiser(tokens: Tokens, parts: list[int]) -> list[int]:
    equals = (position for position, index in enumerate(parts) if tokens.word(index) == "=")
    return parts[: next(equals, len(parts))]


def _declared_names(tokens: Tokens, parts: list[int]) -> list[int]:
    if tokens.word(parts[-1]) != ";":
        return []
    names, declarator = [], []
    for index in parts:
        if tokens.word(index) not in (",", ";"):
            declarator.append(index)
            continue
        own = _before_initialiser(tokens, declarator)
        words = [i for i in own if tokens.word(i).isidentifier() and tokens.word(i) not in SPACES]
        if not words or tokens.word(words[-1]) in ("union", "struct"):
            return []
        names.append(words[-1])
        declarator = []
    return names
