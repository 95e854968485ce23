"""Makes mutants of a CUDA file, each by one small change.

The rules count on this project's style, in which a binary operator has a space on either side.
"""

import hashlib
import re
from collections.abc import Iterator
from dataclasses import dataclass

_NOT_CODE = re.compile(r'//[^\n]*|/\*.*?\*/|"[^"\n]*"|^\s*#[^\n]*', re.DOTALL | re.MULTILINE)
_PLAN_SIZES = re.compile(r"^ +(?:- )?(?:grid|block|shared|\w+(?=: \d+ \*)): (.*)", re.MULTILINE)
_CLOSED = r"(?:[^(),;]|\((?:[^();]|\((?:[^();]|\([^();]*\))*\))*\))+"
"""An expression whose brackets all close."""
_STATEMENT = r"(?:(?<=[;{})] )|(?<=^    )|(?<=     ))"
_PLACE = r"[a-zA-Z_][\w.]*(?:\[[^;=\n]*\])?"
_WHOLE = r"(?<![\w.])"
_ELEVEN_BITS = "__uint_as_float((__float_as_uint({}) + 0x1000u) & 0xffffe000u)"
"""Rounds as TF32 and half do."""

RULES: dict[str, list[tuple[str, list[str]]]] = {
    "bounds": [
        (" < ", [" <= ", " + 1 < "]),
        (" <= ", [" < ", " <= 1 + "]),
        (" > ", [" >= ", " > 1 + "]),
        (" >= ", [" > ", " + 1 >= "]),
        (r"(for \(int \w+ = )([^;,]+);", [r"\1\2 + 1;"]),
        (rf"\bif \({_CLOSED}\)(?! return| continue| break)", ["if (true)"]),
        (rf"\bif \({_CLOSED}\)(?= return| continue| break)", ["if (false)"]),
        (r"\bfor \((int \w+ = [^;]+); ([^;]+); [^;\n)]+\)", [r"if (\1; \2)"]),
        (rf"\b(?:min|max)\(({_CLOSED}), ({_CLOSED})\)", [r"(\1)", r"(\2)"]),
        (rf"\bcdiv\(({_CLOSED}), ({_CLOSED})\)", [r"(max(1, (\1) // (\2)))"]),
    ],
    "indices": [
        (r"(?<=\w)\[([^\[\]\n]*[a-z][^\[\]\n]*)\]", [r"[\1 + 1]", "[0]"]),
        (r"(Idx|Dim)\.x", [r"\1.y"]),
        (r"(Idx|Dim)\.[yz]", [r"\1.x"]),
        (r"\bblockDim\b", ["gridDim"]),
        (rf"{_WHOLE}([1-9]\d*)(?![\w.])", [r"(\1 + 1)", r"(\1 - 1)", r"(\1 * 2)"]),
        (r"(?<=[\w)\]]) [+-] \w+(?=[\]);,])", [""]),
    ],
    "operators": [
        (r" \+ ", [" - "]),
        (" - ", [" + "]),
        (r" \* ", [" + "]),
        (" / ", [" * ", " % "]),
        (" % ", [" / "]),
        (" && ", [" || "]),
        (r" \|\| ", [" && "]),
        (" == ", [" != ", " >= "]),
        (r" [-+*/]= ", [" = "]),
        (r"\b(f?)max(f?)\(", [r"\1min\2("]),
        (r"\b(f?)min(f?)\(", [r"\1max\2("]),
        (rf"\bfmaxf\(({_CLOSED}), ({_CLOSED})\)", [r"(\1)", r"(\2)"]),
        (r"\bexpf\(", ["exp2f("]),
        (r"\bsqrtf\(", ["("]),
        (rf"{_STATEMENT}{_PLACE} [-+*/]?= {_CLOSED};", [";"]),
    ],
    "barriers": [
        (r"__syncthreads\(\);", [";", "__syncwarp();"]),
        (r"__(?:syncwarp|threadfence)\(\);", [";"]),
        (r"__shfl_xor_sync", ["__shfl_down_sync"]),
        (rf"\batomicAdd\(({_CLOSED}), ({_CLOSED})\)", [r"(*(\1) += \2)"]),
    ],
    "initial values": [
        (r"-INFINITY|-FLT_MAX", ["0.0f", "-1e4f", "-1e9f"]),
        (rf"{_WHOLE}0\.0f", ["1.0f", "1e-6f"]),
        (rf"{_WHOLE}1\.0f", ["1.001f"]),
        (r" = (?:0\.0f|0|\{\}|-INFINITY)(?=[,;])(?!; \w+ [<*])", [""]),
    ],
    "types": [
        (r"\bint(?= \w+ = )", ["short", "unsigned"]),
        (r"(?<=const )int(?= \w+ = )", ["unsigned char"]),
        (r"\bfloat(?= \w+ = )", ["int"]),
        (r"\((?:size_t|long long|float)\)", [""]),
        (rf"(\bfloat \w+ = )(?![-\d])({_CLOSED})(?=[,;])", [r"\1" + _ELEVEN_BITS.format(r"\2")]),
        (
            rf"{_STATEMENT}({_PLACE}) \+= ({_CLOSED});",
            [r"\1 = " + _ELEVEN_BITS.format(r"\1 + (\2)") + ";"],
        ),
    ],
}


@dataclass(frozen=True)
class Mutant:
    kind: str
    line: int
    old: str
    new: str
    source: str

    @property
    def key(self) -> str:
        return hashlib.sha256(self.source.encode()).hexdigest()[:16]


def mutants(source: str) -> list[Mutant]:
    code = _code(source)
    changes = [
        (kind, found, found.expand(template))
        for kind, rules in RULES.items()
        for pattern, templates in rules
        for found in re.finditer(pattern, code, re.MULTILINE)
        for template in templates
    ]
    changes += [("indices", found, other) for found, other in _other_sizes(code)]
    made = {}
    for kind, found, new in changes:
        changed = source[: found.start()] + new + source[found.end() :]
        line = source.count("\n", 0, found.start()) + 1
        made[changed] = Mutant(kind, line, found[0], new, changed)
    return [mutant for changed, mutant in made.items() if changed != source]


def _code(source: str) -> str:
    """With spaces in place of all but the C++ and the sizes in the launch plan."""
    code = list(_NOT_CODE.sub(lambda found: re.sub(".", " ", found[0]), source))
    if plan := re.search(r"/\* judge\n.*?\*/", source, re.DOTALL):
        for sizes in _PLAN_SIZES.finditer(source, *plan.span()):
            code[slice(*sizes.span(1))] = sizes[1]
    return "".join(code)


def _other_sizes(code: str) -> Iterator[tuple[re.Match[str], str]]:
    """Each use of a kernel's integer parameter, with the next such parameter in its place."""
    for function in re.finditer(r"__global__[^{;]*\{.*?^\}", code, re.DOTALL | re.MULTILINE):
        head = function[0].partition("{")[0]
        names = re.findall(r"\bint (\w+)[,)]", head)
        for name, other in zip(names, names[1:] + names[:1], strict=True):
            uses = re.compile(rf"{_WHOLE}{name}\b")
            for found in uses.finditer(code, function.start() + len(head), function.end()):
                yield found, other
