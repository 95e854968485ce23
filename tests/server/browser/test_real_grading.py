"""Chromium against a real server that grades on the CPU."""

import pytest

from benchmarks.server_rig import CHECKOUT, PASSWORD, rig

RIGHT = (CHECKOUT / "submissions" / "causal_attention" / "accepted" / "1_naive.cu").read_text()
WRONG = RIGHT.replace("key <= row;", "key < M;")
BROKEN_LINE = 1 + RIGHT[: RIGHT.index("if (row >= M)")].count("\n")
BROKEN = RIGHT.replace("if (row >= M)", "if (row >= undeclared) /* <b id=injected> */")
PASTE = """(editor, text) => {
    const clipboardData = new DataTransfer();
    clipboardData.setData("text/plain", text);
    editor.dispatchEvent(new ClipboardEvent("paste", { clipboardData, cancelable: true }));
}"""
TRITON = """import triton
import triton.language as tl

@triton.jit
def attend(Q, K, V, output, M, d):
    row, key, column = tl.program_id(0), tl.arange(0, 4)[:, None], tl.arange(0, 4)
    query = tl.load(Q + row * d + column, column < d, 0.0)
    seen, at = (key <= row) & (column < d), key * d + column
    scores = tl.sum(query * tl.load(K + at, seen, 0.0), 1, keep_dims=True) / tl.sqrt(d * 1.0)
    weights = tl.softmax(tl.where(key <= row, scores, -float("inf")), 0)
    mixed = tl.sum(weights * tl.load(V + at, seen, 0.0), 0)
    tl.store(output + row * d + column, mixed, column < d)

def solve(Q, K, V, output, M, d):
    attend[(M,)](Q, K, V, output, M, """
"""For the example's sizes alone. The test types the rest."""
GRADING_MS = 120_000


@pytest.mark.needs("chromium")
def test_from_sign_up_to_a_pass(tmp_path, chromium, expect):
    expect.set_options(timeout=GRADING_MS)
    with rig(tmp_path, ["causal_attention"]) as site:
        site.server("--device=cpu")
        context = chromium.new_context(base_url=site.url, viewport={"width": 1360, "height": 850})
        page = context.new_page()
        page.set_default_timeout(GRADING_MS)
        complaints, requests = [], []
        page.on(
            "console", lambda message: message.type == "error" and complaints.append(message.text)
        )
        page.on("pageerror", lambda error: complaints.append(str(error)))
        page.on("request", lambda request: requests.append(request.url))
        editor, result = page.get_by_label("Source code"), page.get_by_label("Result")

        def paste(source):
            editor.focus()
            page.keyboard.press("Control+A")
            editor.evaluate(PASTE, source)

        def button(name):
            return page.get_by_role("button", name=name, exact=True)

        def verdict(number):
            expect(result.get_by_role("link", name=f"Submission {number}")).to_be_visible()
            return result.locator("[data-verdict]").get_attribute("data-verdict")

        # A draft made before signing up is there afterwards.
        page.goto("/")
        page.get_by_role("link", name="Causal attention", exact=True).click()
        expect(editor).to_contain_text("/* judge")
        paste(BROKEN)
        button("Submit").click()
        page.get_by_role("main").get_by_role("link", name="Sign up").click()
        page.get_by_label("Name").fill("W" * 32)  # The widest name.
        page.get_by_label("Password").fill(PASSWORD)
        page.get_by_label("Type it again").fill(PASSWORD)
        page.keyboard.press("Enter")
        expect(editor).to_contain_text("Online softmax")
        expect(page.locator(".statement")).to_contain_text("tolerance")

        # By keyboard: a run, the compiler's message on its line, and Tab leaving the editor.
        editor.focus()
        page.keyboard.press("Control+Enter")
        assert verdict(1) == "compile_error"
        expect(result.locator(f"li[data-line='{BROKEN_LINE}']")).to_contain_text("undeclared")
        expect(result).to_contain_text("<b id=injected>")
        assert page.locator("#injected").count() == 0
        button("Show").first.click()
        expect(page.locator(".cm-activeLine .cm-lintRange-error")).to_contain_text("undeclared")
        page.keyboard.press("Tab")
        expect(page.get_by_label("Precision")).to_be_focused()
        page.keyboard.press("Tab")
        expect(button("Hide result")).to_be_focused()
        page.keyboard.press("Enter")
        expect(result).to_be_hidden()

        paste(WRONG)
        button("Submit").click()
        assert verdict(2) == "wrong_answer"
        expect(result).to_contain_text("Max abs diff", ignore_case=True)
        expect(result.locator(".heat-map svg")).to_be_visible()

        # Each form has a draft of its own, and both outlast a reload.
        paste(RIGHT)
        page.keyboard.type("// typed")
        page.get_by_label("Form of the solution").select_option("solve")
        page.reload()
        expect(editor).to_contain_text('extern "C" void solve')
        page.get_by_label("Form of the solution").select_option("plan")
        button("Submit").click()

        # The submission's own page follows it to the end.
        result.get_by_role("link", name="Submission 3").click()
        expect(page.locator("[data-verdict]")).to_have_attribute("data-verdict", "provisional")
        expect(page.locator(".report table").first).to_contain_text("example")
        assert page.locator(".source code").text_content() == RIGHT + "// typed"
        page.goto("/submissions/2")
        page.get_by_role("link", name="Open in the editor").click()
        page.wait_for_function("() => Object.values(localStorage).join().includes('key < M;')")

        # A Triton file, with an exception on its line, and then mended.
        page.get_by_label("Form of the solution").select_option("triton")
        expect(editor).to_have_attribute("data-language", "python")
        expect(editor).to_contain_text("@triton.jit")
        paste(TRITON)
        page.keyboard.type("width)")
        button("Run").click()
        assert verdict(4) == "runtime_error"
        expect(page.locator(".cm-lintRange-error").first).to_contain_text("attend")
        expect(result).to_contain_text("causal_attention.py:15: NameError")
        paste(TRITON)
        page.keyboard.type("d)")
        button("Run").click()
        assert verdict(5) == "provisional"

        # A second tab shows what is typed in the first.
        other = context.new_page()
        other.goto(page.url)
        paste("// from the first tab")
        expect(other.get_by_label("Source code")).to_have_text("// from the first tab")
        page.goto("/")
        expect(page.get_by_role("main")).to_contain_text("1 of 1 solved")

        page.set_viewport_size({"width": 360, "height": 700})
        challenge = "/challenges/causal_attention"
        for path in [
            "/",
            challenge,
            f"{challenge}/leaderboard",
            "/submissions",
            "/submissions/2",
            "/workers",
            "/account",
        ]:
            page.goto(path)
            assert page.evaluate("document.documentElement.scrollWidth") <= 360, path
        context.close()

    assert complaints == []  # Which would include anything that the security policy blocked.
    assert all(url.startswith((site.url, "data:")) for url in requests)
