"""A fragment of HTML laid out for the terminal."""

import re
from collections.abc import Iterator
from html.parser import HTMLParser
from itertools import groupby
from xml.etree.ElementTree import Element, SubElement

from rich.columns import Columns
from rich.console import Group, RenderableType
from rich.constrain import Constrain
from rich.padding import Padding
from rich.text import Text

from judge.present.terminal import labelled, plain_table
from judge.records.text import one_line, visible

MAX_DEPTH = 50

_VOID = {"br", "col", "hr", "img", "input", "link", "meta", "source", "wbr"}
_UNSEEN = {"script", "style", "svg", "head", "template"}
_HEADINGS = {"h1": "bold underline", **{f"h{level}": "bold" for level in range(2, 7)}}
_BLOCKS = {
    *_HEADINGS,
    *("p", "pre", "ul", "ol", "dl", "dt", "dd", "table", "blockquote", "figure", "figcaption"),
    *("div", "section", "article", "header", "footer", "details", "summary", "html", "body"),
}
_STYLES = {
    **dict.fromkeys(["b", "strong"], "bold"),
    **dict.fromkeys(["i", "em", "var"], "italic"),
    **dict.fromkeys(["code", "kbd"], "cyan"),
    **dict.fromkeys(["small", "figcaption"], "dim"),
    **_HEADINGS,
}
# HTML lets these go unclosed: a tag → those that its start closes.
_CLOSES = {
    **{tag: {"p"} for tag in _BLOCKS - {"blockquote"}},
    **{tag: {"p", "dt", "dd"} for tag in ("dt", "dd")},
    **{tag: {"p", "td", "th"} for tag in ("td", "th")},
    "li": {"p", "li"},
    "tr": {"p", "td", "th", "tr"},
}


def html_renderable(fragment: str) -> RenderableType:
    parser = _TreeParser()
    parser.feed(fragment)
    parser.close()
    return _stacked(parser.open[0], spaced=True)


class _TreeParser(HTMLParser):
    """Text becomes children with the tag "", so that order is all there is to keep."""

    def __init__(self) -> None:
        super().__init__()
        self.open = [Element("div")]

    def handle_starttag(self, tag: str, attrs: list[tuple[str, str | None]]) -> None:
        while self.open[-1].tag in _CLOSES.get(tag, ()):
            self.open.pop()
        node = SubElement(self.open[-1], tag, {name: value or "" for name, value in attrs})
        if tag not in _VOID and len(self.open) < MAX_DEPTH:
            self.open.append(node)

    def handle_endtag(self, tag: str) -> None:
        if depths := [depth for depth, node in enumerate(self.open) if depth and node.tag == tag]:
            del self.open[depths[-1] :]

    def handle_data(self, data: str) -> None:
        SubElement(self.open[-1], "").text = data


def _stacked(node: Element, spaced: bool) -> Group:
    blocks = list(_blocks(node, spaced))
    gapped = [part for block in blocks for part in (Text(), block)][1:]
    return Group(*(gapped if spaced else blocks))


def _blocks(node: Element, spaced: bool) -> Iterator[RenderableType]:
    """Its children: each block by itself, and each run of the others as a paragraph."""
    for are_blocks, children in groupby(node, lambda child: child.tag in _BLOCKS):
        if are_blocks:
            for child in children:
                yield from _block(child, spaced)
        else:
            run = Element(node.tag)
            run.extend(children)
            if paragraph := _paragraph(run):
                yield paragraph


def _block(node: Element, spaced: bool) -> Iterator[RenderableType]:
    match node.tag:
        case "pre":
            code = Text(visible("".join(node.itertext())).strip("\n"), overflow="fold")
            yield Padding(code, (0, 0, 0, 2), expand=False)
        case "blockquote" | "dd":
            yield Padding(_stacked(node, spaced), (0, 0, 0, 4), expand=False)
        case "ul" | "ol":
            yield labelled(
                (Text(f"{number}." if node.tag == "ol" else "-"), _stacked(item, spaced=False))
                for number, item in enumerate(node.findall("li"), start=1)
            )
        case "table":
            yield _table(node)
        case "figure":
            yield _stacked(node, spaced=False)
        case "div" if node.get("class") == "pictures":
            yield Columns([Constrain(part, 38) for part in _blocks(node, spaced)], padding=(1, 2))
        case _:
            yield from _blocks(node, spaced)


def _table(node: Element) -> RenderableType:
    rows = [[cell for cell in row if cell.tag in ("th", "td")] for row in node.iter("tr")]
    headed = bool(rows) and all(cell.tag == "th" for cell in rows[0])
    table = plain_table(_paragraph(cell).plain for cell in (rows.pop(0) if headed else ()))
    table.show_header = headed
    for row in rows:
        table.add_row(*(_stacked(cell, spaced=False) for cell in row))
    return Padding(table, (0, 0, 0, 2), expand=False)


def _paragraph(node: Element) -> Text:
    paragraph = Text(style=_STYLES.get(node.tag, ""), overflow="fold")

    def add(parent: Element, style: str) -> None:
        for child in (child for child in parent if child.tag not in _UNSEEN):
            words = re.sub(r"[ \t\r\n]+", " ", child.text or child.get("alt", ""))
            if not paragraph or paragraph.plain[-1] in " \n":
                words = words.lstrip(" ")
            if child.tag == "br" or child.get("class") == "hint":
                paragraph.append("\n")
            paragraph.append({"sub": "_", "sup": "^"}.get(child.tag, one_line(words)), style)
            add(child, f"{style} {_STYLES.get(child.tag, '')}".strip())

    add(node, "")
    paragraph.rstrip()
    return paragraph
