import re
from collections import Counter

from judge.present.report_page import report_document, report_html


def test_a_fragment_needs_no_inline_style_or_script(report, tags):
    for tag, attributes in tags(report_html(report)):
        assert tag not in ("script", "style") and "style" not in attributes


def test_text_never_becomes_markup(report, with_text, tags):
    page = report_document(with_text(report, "\"'></pre></title><img src=x>\u202e\ud800"))
    assert tags(page) == tags(report_document(with_text(report, "plain")))
    assert "\u202e" not in page and page.count("&lt;img src=x&gt;\\u202e\\ud800") > 30


def test_the_heat_map_tells_passing_cells_from_failing_ones(report, tags):
    runs = [
        a
        for _, a in tags(report_html(report))
        if a.get("class", "").startswith("heat-") and "x" in a
    ]
    drawn = Counter(run["class"] for run in runs for _ in range(int(run["width"])))
    covered = [
        (run["y"], int(run["x"]) + step) for run in runs for step in range(int(run["width"]))
    ]
    assert len(set(covered)) == len(covered)
    shares = [share for row in report.mismatch.heat_map.cells for share in row]
    assert drawn["heat-nan"] == shares.count(None) == 1
    assert drawn["heat-0"] + drawn["heat-1"] == sum(s is not None and s <= 1 for s in shares)
    assert sum(drawn[f"heat-{level}"] for level in range(5)) == len(shares) - 1


def test_the_heat_map_numbers_its_rows_and_columns_where_they_lie(report):
    page = report_html(report)
    width, height = map(int, re.search(r'"M0 0H(\d+)V(\d+)', page).groups())
    heat_map = report.mismatch.heat_map
    for place, pixels, extent in [
        (r'x="([\d.]+)" y="-', width, heat_map.columns),
        (r'x="-\d+" y="([\d.]+)"', height, heat_map.rows),
    ]:
        labels = re.findall(rf"<text {place}[^>]*>([\d,]+)<", page)
        assert len(labels) > 2
        for at, index in labels:
            expected = (int(index.replace(",", "")) + 0.5) / extent * pixels
            assert abs(float(at) - expected) < 0.1


def test_compiler_errors_are_listed_by_line(report):
    assert re.search(r'data-line="12".*line 12.*is undefined', report_html(report), re.DOTALL)


def test_a_document_stands_alone_and_styles_all_its_classes(report, tags):
    page = report_document(report)
    links = [a[key] for _, a in tags(page) for key in ("href", "src") if key in a]
    assert all(link.startswith(("#", "data:")) for link in links) and "url(" not in page
    used = {name for _, attributes in tags(page) for name in attributes.get("class", "").split()}
    assert used - set(re.findall(r"\.([\w-]+)", page.partition("</style>")[0])) == {"plain"}
