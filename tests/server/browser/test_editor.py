"""No typed code is lost, and nothing is sent twice."""

import pytest

from judge.records.report import Diagnostic
from judge.records.verdict import Verdict

pytestmark = pytest.mark.needs("chromium")

SCALE = "/challenges/scale"
PLAN = "/* judge\nkernel: mine */ // my plan draft"


def earlier(tab, text):
    return tab.page.locator("#earlier li").filter(has_text=text)


def bring_back(tab, text):
    earlier(tab, text).get_by_role("button", name="Bring back").click()


def test_going_back_never_mixes_up_the_forms(tab, desk, ada, expect):
    old = ada.submit(b"// old solve code")
    tab.page.goto(SCALE)
    tab.write(PLAN)
    tab.send("Run")
    tab.link("My submissions").click()
    tab.link(f"Submission {old}").click()
    tab.link("Open in the editor").click()
    expect(tab.editor).to_contain_text("old solve code")
    for _ in range(3):
        tab.page.go_back()
    tab.editor.click()
    tab.page.keyboard.type(" and more")
    shown = {"plan": "my plan draft", "solve": "old solve code"}
    expect(tab.editor).to_contain_text(shown[tab.form.input_value()] + " and more")

    # Nor does a selector that is changed behind the page's back, as browsers do.
    tab.form.select_option("solve")
    tab.form.evaluate("select => select.value = 'plan'")
    tab.write("// old solve code, rewritten")
    tab.page.reload()
    for form, text in shown.items():
        tab.form.select_option(form)
        expect(tab.editor).to_contain_text(text)


def test_a_file_goes_to_a_draft_of_its_language(tab, ada, expect):
    number = ada.submit(b"import torch  # sent earlier")
    tab.page.goto(f"{SCALE}#from-{number}")
    expect(tab.editor).to_contain_text("sent earlier")
    expect(tab.form).to_have_value("torch")
    for name, text, form, language in [
        ("a.cu", "void solve() {}", "solve", "cpp"),
        ("B.PY.txt", "import torch, triton", "triton", "python"),
    ]:
        file = {"name": name, "mimeType": "text/plain", "buffer": text.encode()}
        tab.page.locator("#file").set_input_files(file)
        expect(tab.editor).to_have_text(text)
        expect(tab.form).to_have_value(form)
        expect(tab.editor).to_have_attribute("data-language", language)


def test_an_expired_log_in_costs_no_draft(tab, desk, expect):
    tab.page.goto(SCALE)
    tab.write("// an evening's work")
    desk.expire_log_ins()
    tab.send()
    expect(tab.result.get_by_role("link", name="Log in")).to_have_attribute(
        "href", f"/login?next={SCALE}"
    )
    tab.page.reload()
    tab.editor.click()
    tab.page.keyboard.type("§")
    tab.form.select_option("solve")
    tab.write("// typed as a stranger")
    tab.button("Submit").click()
    tab.log_in()

    # It becomes the draft where there was none, and is on offer where there was one.
    expect(tab.editor).to_have_text("// typed as a stranger")
    tab.form.select_option("plan")
    expect(tab.editor).to_have_text("// an evening's work")
    bring_back(tab, "Typed before you logged in")
    expect(tab.editor).to_contain_text("§")
    expect(earlier(tab, "an evening's work")).to_be_visible()


def test_what_replaces_a_draft_keeps_it_and_offers_it_back(tab, ada, expect):
    number = ada.submit(PLAN.encode(), file="sent.cu", precision="tf32")
    tab.page.goto(SCALE)
    tab.write("// first")
    file = {"name": "<b>.cu", "mimeType": "text/plain", "buffer": b"// second\r\n"}
    for _ in range(2):
        tab.page.locator("#file").set_input_files(file)
        expect(tab.editor).to_have_text("// second")
    expect(earlier(tab, "Replaced by <b>.cu")).to_contain_text("// first")
    tab.page.goto(f"/submissions/{number}")
    tab.link("Open in the editor").click()
    expect(earlier(tab, f"Replaced by submission {number}")).to_contain_text("// second")
    expect(tab.page.get_by_label("Precision")).to_have_value("tf32")
    tab.button("Reset").click()
    tab.page.reload()
    tab.page.get_by_text("3 earlier drafts are kept").click()

    tab.page.once("dialog", lambda dialog: dialog.accept())
    earlier(tab, "Replaced by the starter").get_by_role("button", name="Discard").click()
    for text in ("// first", "// second"):
        bring_back(tab, text)
        expect(tab.editor).to_have_text(text)
        expect(tab.page.locator("#earlier li")).to_have_count(1)
    tab.send()
    sent = ada.get("submissions").json[0]
    assert (sent["file"], sent["precision"]) == ("<b>.cu", "tf32")

    tab.button("Reset").click()
    tab.page.once("dialog", lambda dialog: dialog.accept())
    tab.button("Discard all").click()
    expect(tab.page.locator("#earlier li")).to_have_count(0)


def test_a_draft_that_this_tab_has_not_seen_is_not_typed_over(tab, expect):
    tab.page.goto(SCALE)
    tab.write("// here")
    tab.page.evaluate("localStorage.setItem('draft/ada/scale/plan', '// elsewhere')")
    tab.page.keyboard.type("!")
    bring_back(tab, "Typed in another tab")
    expect(tab.editor).to_have_text("// elsewhere")


def test_with_storage_full_a_draft_lasts_as_long_as_the_page_and_says_so(tab, expect):
    tab.page.goto(SCALE)
    tab.page.evaluate("() => { Storage.prototype.setItem = () => { throw new Error('full'); }; }")
    tab.write("// unkept")
    expect(tab.page.get_by_role("alert")).to_contain_text("storage is full")
    for form in ("solve", "plan"):
        tab.form.select_option(form)
    expect(tab.editor).to_have_text("// unkept")
    with tab.page.expect_event("dialog") as asked:
        tab.page.close(run_before_unload=True)
    assert asked.value.type == "beforeunload"
    asked.value.accept()


def test_submit_pressed_again_is_the_same_submission_until_its_verdict(tab, desk, ada, expect):
    def lose_the_answer(route):
        route.fetch()
        route.fulfill(status=502, body="Bad gateway")

    tab.page.goto(SCALE)
    tab.page.route("**/api/v1/**", lose_the_answer, times=1)
    tab.send()
    expect(tab.result).to_contain_text("Try again")
    tab.page.reload()
    for _ in range(2):
        tab.send()
        expect(tab.result).to_contain_text("Next in the queue")
    tab.page.reload()
    desk.peer().grade(Verdict.RACE)
    expect(tab.result.locator(".verdict-name")).to_have_text("Race")
    assert len(ada.get("submissions").json) == 1

    tab.button("Submit").dblclick()
    expect(tab.result).to_contain_text("Submission 2")
    tab.button("Cancel submission 2").click()
    expect(tab.result).to_contain_text("Cancelled")
    assert [sent["cancelled"] for sent in ada.get("submissions").json] == [True, False]


def test_logging_in_again_while_it_waits_makes_no_second_submission(tab, desk, ada, expect):
    for card in ("A100", "H100"):
        desk.peer(card, card).beat(attempt="another")
    tab.page.goto(SCALE)
    tab.page.get_by_label("Card").select_option("H100")
    tab.send()
    expect(tab.result).to_contain_text("Next in the queue")
    desk.expire_log_ins()
    tab.result.get_by_role("link", name="Log in").click()
    tab.log_in()
    expect(tab.result).to_contain_text("Next in the queue")
    tab.send()
    assert [sent["wanted_card"] for sent in ada.get("submissions").json] == ["H100"]


def test_show_follows_its_line_through_edits(tab, desk, expect):
    keyboard, line = tab.page.keyboard, tab.page.locator(".cm-activeLine")
    tab.page.goto(SCALE)
    tab.write("one\n    broken\nthree")
    tab.send()
    tab.editor.click()
    keyboard.press("Control+Home")
    keyboard.insert_text("before the verdict\n")
    desk.peer().grade(Verdict.COMPILE_ERROR, diagnostics=(Diagnostic(2, "error", "no"),))
    expect(tab.page.locator(".cm-lintRange-error")).to_have_text("broken")
    keyboard.insert_text("and\nafter it\n")
    tab.button("Show").click()
    expect(line).to_have_text("broken")
    keyboard.press("Control+Shift+K")
    expect(tab.button("Show")).to_be_disabled()


def test_on_a_phone_the_verdict_appears_on_the_screen(tab, desk, expect):
    tab.as_phone()
    tab.page.goto(SCALE)
    tab.button("Submit").evaluate("button => button.scrollIntoView({ block: 'end' })")
    tab.send()
    expect(tab.result).to_contain_text("Next in the queue")
    desk.peer().grade(Verdict.WRONG_ANSWER)
    expect(tab.result.locator(".verdict-banner")).to_be_in_viewport(ratio=1)
