"""Turns preprocessed CUDA into C++, leaving every line where it was.

A kernel's body becomes a closure over its parameters, and calling the kernel hands that closure
to the runtime. So `attend<<<grid, block>>>(Q, M)` is `attend(Q, M), launch(grid, block)`, and the
C++ compiler resolves overloads, templates and conversions exactly as nvcc did.

nvcc reads a file twice, and only its pass for the device defines `__CUDA_ARCH__`. Where host code
reads the same in both, the device's pass is built alone. Otherwise the host's is built too, with
its kernels only declared, and link.sh joins the two.
"""

from dataclasses import dataclass
from enum import Enum, auto

from judge.runner.cpu.emulator.tokens import Tokens, Untranslatable
from judge.runner.cpu.emulator.variables import ATTRIBUTES, SPACES, rewrite_declaration

_RENAMED = {
    "memcpy": "judge_memcpy",
    "memmove": "judge_memmove",
    "memset": "judge_memset",
    "main": "judge_unused_main",
    "__host__": "",
    "__noinline__": "",
}
_ASSEMBLY = ("asm", "__asm", "__asm__")
_LIBRARIES = {"wmma": "wmma", "cub": "CUB", "thrust": "Thrust"}
_LAUNCHES_BY_ADDRESS = {"cudaLaunchKernel", "cudaLaunchKernelExC", "cudaLaunchCooperativeKernel"}
_NO_FUNCTION_NAMES = (*ATTRIBUTES, "decltype", "noexcept", "requires")


class Side(Enum):
    """Whose code a translation supplies."""

    BOTH = auto()
    HOST = auto()
    DEVICE = auto()


@dataclass(frozen=True)
class Translation:
    text: str
    words: tuple[str, ...]
    """The submission's own part of the text, whatever its layout."""
    loose_lines: tuple[int, ...]
    """Where a subscript may rightly pass its array's bound, as in &row[n] or tile[0][i]."""
    library_use: Untranslatable | None
    """The first use of a library that needs a GPU: the likely cause, if the text fails to build."""


def translate(preprocessed: str, side: Side = Side.BOTH) -> Translation:
    tokens = Tokens(preprocessed)
    loose_lines: set[int] = set()
    library_use = None
    by_address = any(tokens.word(index) in _LAUNCHES_BY_ADDRESS for index in range(len(tokens)))
    for index in range(len(tokens)):
        if (token := tokens[index]).word in _RENAMED:
            token.text = _RENAMED[token.word]
    for index in range(len(tokens)):
        token = tokens[index]
        if not token.text:
            continue
        if token.word == "__global__":
            _rewrite_kernel(tokens, index, side, by_address)
        elif token.word == "__managed__" and side is Side.DEVICE:
            raise Untranslatable(
                token.line, "__managed__ beside host code that tests __CUDA_ARCH__"
            )
        elif token.word in SPACES and token.word in token.text:
            rewrite_declaration(tokens, index)
            if side is Side.HOST and token.word == "__device__":
                _empty_device_function(tokens, index)
        elif tokens.spells(index, "<<<") and tokens.word(index - 1) != "operator":
            _rewrite_launch(tokens, index)
        elif token.word in _ASSEMBLY:
            _rewrite_assembly(tokens, index)
        elif token.word == "__cluster_dims__":
            raise Untranslatable(token.line, "a thread block cluster")
        elif token.word in _LIBRARIES and tokens.spells(index + 1, "::"):
            library_use = library_use or Untranslatable(token.line, _LIBRARIES[token.word])
        elif token.word == "[" and _is_loose(tokens, index):
            loose_lines.update(range(token.line, tokens[tokens.partner(index)].line + 1))
    words = tuple(text for index in range(len(tokens)) if (text := tokens[index].text))
    return Translation(tokens.render(), words, tuple(sorted(loose_lines)), library_use)


def _is_loose(tokens: Tokens, bracket: int) -> bool:
    """After another subscript, or within an address such as &(tile.rows[i])."""
    index = bracket - 1
    if tokens.word(index) == "]":
        return True
    while tokens.word(index).isidentifier() or tokens.word(index) in (".", "(", "-", ">", "]"):
        index = tokens.partner(index) - 1 if tokens.word(index) == "]" else index - 1
    return tokens.word(index) == "&" and tokens.word(index - 1) != "&"


def _head(tokens: Tokens, keyword: int) -> list[int]:
    """The outermost tokens of a declaration, up to and with its `{` or `;`."""
    head = []
    for index in tokens.outermost(tokens.statement_start(keyword)):
        head.append(index)
        if tokens.word(index) in ("{", ";"):
            break
    return head


def _rewrite_kernel(tokens: Tokens, keyword: int, side: Side, by_address: bool) -> None:
    # The runtime tells kernels apart by their addresses, so none may be inlined or merged.
    kept = ", used" if side is Side.DEVICE else ""
    tokens[keyword].text = f"__attribute__((noipa{kept}))"
    *head, body = _head(tokens, keyword)
    bounds, parameters = "()", None
    for index in head:
        word = tokens.word(index)
        if word == "__launch_bounds__":
            tokens[index].text = ""
            bounds = tokens.take(index + 1, tokens.partner(index + 1) + 1)
        elif word == "static" and side is not Side.BOTH:
            tokens[index].text = ""
        elif word == "(" and tokens.word(index - 1) not in _NO_FUNCTION_NAMES:
            parameters = index
    if tokens.word(body) == ";":
        return
    if side is Side.HOST:
        tokens.take(body, tokens.partner(body) + 1)
        tokens[body].text = ";"
        return
    caller = "nullptr"
    # Only where it is needed: in the body, a parameter's name may hide the type of another.
    if by_address and parameters:
        listed = tokens.copy(parameters, tokens.partner(parameters) + 1)
        tokens[body].text += f" typedef void judge_signature{listed};"
        caller = "::judge_cpu::call_as<judge_signature>"
    tokens[body].text += (
        f" if (::judge_cpu::only_describing(::judge_cpu::launch_bounds{bounds}, {caller})) return;"
        " ::judge_cpu::kernel([=]() mutable __attribute__((always_inline)) -> void {"
    )
    tokens[tokens.partner(body)].text = "}); }"


def _empty_device_function(tokens: Tokens, keyword: int) -> None:
    """Host code cannot call it. It may still need a lambda's captures, a type or a constant."""
    *head, body = _head(tokens, keyword)
    words = [tokens.word(index) for index in head]
    needed = {"__host__", "constexpr", "consteval", "auto", "decltype", "["} & set(words)
    if tokens.word(body) == "{" and tokens.word(body - 1) in (")", "const") and not needed:
        tokens.take(body + 1, tokens.partner(body))


def _rewrite_launch(tokens: Tokens, opening: int) -> None:
    closing = next(index for index in tokens.outermost(opening) if tokens.spells(index, ">>>("))
    configuration = tokens.take(opening + 3, closing)
    tokens.take(opening, closing + 3)
    tokens[tokens.partner(closing + 3)].text += f", ::judge_cpu::launch({configuration})"


def _rewrite_assembly(tokens: Tokens, keyword: int) -> None:
    """Assembly without instructions only restrains the optimiser, and can go."""
    opening = next(index for index in tokens.outermost(keyword) if tokens.word(index) == "(")
    empty = tokens.word(opening + 1) == '""' and tokens.word(opening + 2) in (":", ")")
    tokens.take(keyword, tokens.partner(opening) + 1)
    tokens[keyword].text = "" if empty else "judge_inline_assembly()"
