"""Turns preprocessed CUDA into C++, leaving every line where it was.

A kernel's body becomes a closure over its parameters, and calling the kernel hands that closure
to the runtime. So `attend<<<grid, block>>>(Q, M)` is `attend(Q, M), launch(grid, block)`, and the
C++ compiler resolves overloads, templates and conversions exactly as nvcc did.
"""

from dataclasses import dataclass

from judge.runner.cpu.emulator.tokens import Tokens, Untranslatable
from judge.runner.cpu.emulator.variables import SPACES, rewrite_declaration

_RENAMED = {
    "memcpy": "judge_memcpy",
    "memmove": "judge_memmove",
    "memset": "judge_memset",
    "main": "judge_unused_main",
}
_ASSEMBLY = ("asm", "__asm", "__asm__")
_LIBRARIES = {"wmma": "wmma", "cub": "CUB", "thrust": "Thrust"}


@dataclass(frozen=True)
class Translation:
    text: str
    loose_lines: tuple[int, ...]
    """Where a subscript may rightly pass its array's bound, as in &row[n] or tile[0][i]."""
    library_use: Untranslatable | None
    """The first use of a library that needs a GPU: the likely cause, if the text fails to build."""


def translate(preprocessed: str) -> Translation:
    tokens = Tokens(preprocessed)
    loose_lines: set[int] = set()
    library_use = None
    for index in range(len(tokens)):
        if (token := tokens[index]).word in _RENAMED:
            token.text = _RENAMED[token.word]
    for index in range(len(tokens)):
        token = tokens[index]
        if not token.text:
            continue
        if token.word == "__global__":
            _rewrite_kernel(tokens, index)
        elif token.word in SPACES and token.word in token.text:
            rewrite_declaration(tokens, index)
        elif tokens.spells(index, "<<<") and tokens.word(index - 1) != "operator":
            _rewrite_launch(tokens, index)
        elif token.word in _ASSEMBLY:
            _rewrite_assembly(tokens, index)
        elif token.word == "cudaLaunchKernel":
            _keep_kernel_type(tokens, index)
        elif token.word == "__noinline__":
            token.text = ""
        elif token.word == "__cluster_dims__":
            raise Untranslatable(token.line, "a thread block cluster")
        elif token.word in _LIBRARIES and tokens.spells(index + 1, "::"):
            library_use = library_use or Untranslatable(token.line, _LIBRARIES[token.word])
        elif token.word == "[" and _is_loose(tokens, index):
            loose_lines.update(range(token.line, tokens[tokens.partner(index)].line + 1))
    return Translation(tokens.render(), tuple(sorted(loose_lines)), library_use)


def _is_loose(tokens: Tokens, bracket: int) -> bool:
    """After another subscript, or within an address such as &(tile.rows[i])."""
    index = bracket - 1
    if tokens.word(index) == "]":
        return True
    while tokens.word(index).isidentifier() or tokens.word(index) in (".", "(", "-", ">", "]"):
        index = tokens.partner(index) - 1 if tokens.word(index) == "]" else index - 1
    return tokens.word(index) == "&" and tokens.word(index - 1) != "&"


def _rewrite_kernel(tokens: Tokens, keyword: int) -> None:
    # The runtime tells kernels apart by their addresses, so none may be inlined or merged.
    tokens[keyword].text = "__attribute__((noipa))"
    bounds = "()"
    for index in tokens.outermost(tokens.statement_start(keyword)):
        word = tokens.word(index)
        if word == "__launch_bounds__":
            tokens[index].text = ""
            bounds = tokens.take(index + 1, tokens.partner(index + 1) + 1)
        elif word == ";":
            return
        elif word == "{":
            tokens[index].text += (
                f" ::judge_cpu::kernel(::judge_cpu::launch_bounds{bounds},"
                " [=]() mutable __attribute__((always_inline)) -> void {"
            )
            tokens[tokens.partner(index)].text = "}); }"
            return


def _rewrite_launch(tokens: Tokens, opening: int) -> None:
    closing = next(index for index in tokens.outermost(opening) if tokens.spells(index, ">>>("))
    configuration = tokens.take(opening + 3, closing)
    tokens.take(opening, closing + 3)
    tokens[tokens.partner(closing + 3)].text += f", ::judge_cpu::launch({configuration})"


def _keep_kernel_type(tokens: Tokens, call: int) -> None:
    """Drops a cast to void*, since only the kernel's type says how to unpack its arguments."""
    cast = call + 2
    if tokens.word(cast) == "(" and tokens.word(tokens.partner(cast) - 2) == "void":
        tokens.take(cast, tokens.partner(cast) + 1)
    elif tokens.word(cast) == "reinterpret_cast":
        tokens.take(cast, next(i for i in tokens.outermost(cast) if tokens.word(i) == "("))


def _rewrite_assembly(tokens: Tokens, keyword: int) -> None:
    """Assembly without instructions only restrains the optimiser, and can go."""
    opening = next(index for index in tokens.outermost(keyword) if tokens.word(index) == "(")
    empty = tokens.word(opening + 1) == '""' and tokens.word(opening + 2) in (":", ")")
    tokens.take(keyword, tokens.partner(opening) + 1)
    tokens[keyword].text = "" if empty else "judge_inline_assembly()"
