import re

import pytest


@pytest.mark.parametrize(("line", "cause"), [("{% if %}", "xpression"), ("{{ widht }}", "widht")])
def test_a_template_error_gets_its_file_line_and_cause(draft, line, cause):
    draft.add(line, "challenge.html")
    assert re.search(rf"challenge\.html:2: .*{cause}", draft.findings("bad_statement"))


def test_the_prose_is_optional(draft):
    (draft.directory / "challenge.html").unlink()
    assert draft.validate().findings == ()
