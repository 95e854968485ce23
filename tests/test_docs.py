"""The manual's links lead somewhere, and so do the code's mentions of its pages."""

import re
from pathlib import Path
from urllib.parse import unquote, urlsplit

from markdown_it import MarkdownIt

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]
CODE = ["judge", "reference", "challenges", "submissions", "benchmarks", "scripts"]


def parsed(page):
    return MarkdownIt().enable("table").parse(page.read_text("utf-8"))


def links(page):
    inline = [child for token in parsed(page) for child in token.children or ()]
    addresses = [token.attrs.get("href") or token.attrs.get("src") for token in inline]
    return [address for address in addresses if address and not urlsplit(address).scheme]


def anchors(page):
    """As GitHub makes them from headings: lower case, no punctuation, a hyphen for a space."""
    tokens = parsed(page)
    headings = [tokens[i + 1].content for i, t in enumerate(tokens) if t.type == "heading_open"]
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def resolves(link, page):
    path, _, anchor = unquote(link).partition("#")
    target = page.parent / path if path else page
    return target.exists() and (not anchor or anchor in anchors(target))


def dead_links(page):
    return [link for link in links(page) if not resolves(link, page)]


def test_every_link_and_anchor_resolves():
    assert {str(page): dead for page in PAGES if (dead := dead_links(page))} == {}


def test_a_dead_link_is_noticed(tmp_path):
    page = tmp_path / "page.md"
    page.write_text(
        "# A `kept` name's part\n[good](#a-kept-names-part) [bad](page.md#gone) ![bad](gone.png)\n"
        "```\n# gone\n[code](is_no_link.md)\n```\n| a |\n| - |\n| [bad](gone.md) |\n"
    )
    assert dead_links(page) == ["page.md#gone", "gone.png", "gone.md"]


def test_the_readme_lists_every_page():
    readme, *others = PAGES
    listed = {ROOT / link for link in links(readme)}
    assert [page for page in others if page not in listed] == []


def test_every_page_that_the_code_names_exists():
    files = [path for folder in CODE for path in (ROOT / folder).rglob("*") if path.is_file()]
    sources = [path.read_bytes() for path in files if path.suffix != ".pyc"]
    mention = re.compile(rb"\bdocs/[\w/-]+\.md(?:#[\w-]+)?")
    named = {name.decode() for source in sources for name in mention.findall(source)}
    assert named
    assert [name for name in named if not resolves(name, ROOT / "README.md")] == []
