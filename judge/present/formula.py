"""TeX as MathML, which browsers draw with no script or network, and as a line of plain text."""

import html
import re
from xml.etree.ElementTree import Element, tostring

from latex2mathml.converter import convert_to_element
from markupsafe import Markup

_SPACED = set("=≠<>≤≥≈∈∉→←⇒+−±×·⋅∘⊙/∧∨∣")
_LARGE = set("∑∏∫")
_RAISED = {"⊤": "ᵀ", "T": "ᵀ", "2": "²", "3": "³", "′": "′"}
_ACCENTS = {"^": "\u0302", "~": "\u0303", "¯": "\u0304", "―": "\u0304", "→": "\u20d7"}
_TOKENS = ("mi", "mn", "mo", "mtext")
_SCRIPTS = {
    "msub": "_",
    "munder": "_",
    "msup": "^",
    "mover": "^",
    "msubsup": "_^",
    "munderover": "_^",
}


def formula_html(tex: str, display: bool = False) -> Markup:
    mathml = Markup(tostring(_parse(tex, display), encoding="unicode"))
    return Markup('<span class="formula">{}</span>').format(mathml) if display else mathml


def formula_text(tex: str) -> str:
    return _text(_parse(tex, display=True))


def _parse(tex: str, display: bool) -> Element:
    """The converter passes much that TeX would refuse straight through, so that is checked here."""
    braces = re.sub(r"\\.", "", tex)
    if braces.count("{") != braces.count("}"):
        raise ValueError(f"the braces of the formula '{tex.strip()}' do not match")
    try:
        root = convert_to_element(tex, display="block" if display else "inline")
    except Exception as error:
        raise ValueError(f"'{tex.strip()}' is not a formula ({type(error).__name__})") from None
    for node in root.iter():
        # The converter leaves character references in its text.
        node.text = html.unescape(node.text or "")
        if node.tag == "mtext":
            node.text = node.text.replace(r"\_", "_")
        elif node.text.startswith("\\") and len(node.text) > 1:
            raise ValueError(f"the formula uses {node.text}, which is not a known command")
        elif node.text == "&" and r"\&" not in tex:
            raise ValueError("'&' aligns only in the environments align*, array, cases and matrix")
        elif node.tag == "mfrac" and len(node) != 2:
            raise ValueError(r"\frac needs a numerator and a denominator")
    for row in root.iter("mrow"):
        _join_letters(row)
    return root


def _join_letters(row: Element) -> None:
    """\\mathrm{output} arrives as six identifiers, which browsers would space apart."""
    if len(row) > 1 and all(letter.get("mathvariant") for letter in row):
        row[0].text = "".join(letter.text or "" for letter in row)
        del row[1:]


def _text(node: Element, tight: bool = False) -> str:
    """`tight` is for scripts, where operators get no spaces."""
    if node.tag in _TOKENS:
        return (node.text or "").replace("\N{NO-BREAK SPACE}", " ")
    if node.tag in _SCRIPTS:
        return _scripted(node, tight)
    match node.tag:
        case "mspace":
            return " "
        case "mfrac":
            parts = (_grouped(_text(node[0], tight)), _operand(node[1], tight))
            return ("/" if tight else " / ").join(parts)
        case "msqrt":
            return "√" + _operand(node[0], tight)
        case "mroot":
            return f"{_operand(node[0], tight)}^(1/{_text(node[1], True)})"
        case "mtable":
            rows = (" ".join(_row(cell, tight) for cell in row).strip() for row in node)
            return f" {'; '.join(rows)}"
    return _row(node, tight)


def _scripted(node: Element, tight: bool) -> str:
    text = _text(node[0], tight)
    if node[0].tag == "mfrac":
        text = f"({text})"
    for mark, part in zip(_SCRIPTS[node.tag], node[1:], strict=False):
        script = _text(part, tight=True)
        short = _ACCENTS if node.tag == "mover" else _RAISED if mark == "^" else {}
        text += short.get(script) or mark + (script if script.isalnum() else f"({script})")
    return text


def _row(row: Element, tight: bool) -> str:
    text, previous = "", None
    for node in row:
        piece = _text(node, tight)
        if node.tag == "mfrac" and previous is not None and _is_factor(previous):
            piece = f"({piece})"
        if tight or previous is None:
            pass
        elif piece in _SPACED and _is_operand(previous):
            piece = f" {piece} "
        elif _needs_gap(previous, node, piece):
            piece = f" {'· ' if previous.tag == 'mfrac' else ''}{piece}"
        text += piece
        previous = node if node.tag != "mspace" else previous
    return re.sub(" +", " ", text).strip()


def _is_operand(node: Element) -> bool:
    """Whether an operator after it has two sides, unlike the minus of (−x)."""
    return (node.text or "") not in {*_SPACED, *"([{⌊⌈,"}


def _is_factor(node: Element) -> bool:
    """Whether a fraction after it could be misread as its continuation: a/b then c/d."""
    return _is_operand(node) or node.text == "/"


def _needs_gap(previous: Element, node: Element, piece: str) -> bool:
    """Juxtaposition is a product, which a script or a word would otherwise run into."""
    if previous.text == ",":
        return True
    if not _is_operand(previous) or not piece or piece[0] in ",.;:)]}⌋⌉|‖":
        return False
    if previous.tag in (*_SCRIPTS, "mfrac", "msqrt") or piece[0] in _LARGE:
        return True
    words = len(_text(previous)) > 1 or len(piece) > 1 or previous.text == ")"
    return words and piece[0] not in "(["


def _operand(node: Element, tight: bool) -> str:
    """After / or √, where even a product such as 2d needs parentheses."""
    text = _text(node, tight)
    return f"({text})" if node.tag == "mrow" and len(node) > 1 else _grouped(text)


def _grouped(text: str) -> str:
    """In parentheses, unless nothing outside its own brackets could split it."""
    outside = text
    while (shorter := re.sub(r"\([^()]*\)", "", outside)) != outside:
        outside = shorter
    return f"({text})" if {" ", *_SPACED} & set(outside) else text
