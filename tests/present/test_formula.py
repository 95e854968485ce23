from xml.etree import ElementTree

import pytest

from judge.present.formula import formula_html, formula_text


@pytest.mark.parametrize(
    ("tex", "text"),
    [
        (r"s_{ij} = \frac{Q_i \cdot K_j}{\sqrt{d}}", "s_ij = (Q_i · K_j) / √d"),
        (r"\frac{\sum_{j \le i} \exp(s_j) V_j}{l}", "(∑_(j≤i) exp(s_j) V_j) / l"),
        (r"\frac{x - \mu}{\sqrt{\sigma_i^2 + \epsilon}}", "(x − μ) / √(σ_i² + ϵ)"),
        (r"\frac{1}{\sqrt{d}} \sum_j x_j", "1 / √d · ∑_j x_j"),
        (r"\frac{a}{2 b}", "a / (2b)"),
        (r"\frac{a}{\frac{b}{c}}", "a / (b / c)"),
        (r"\sqrt{2 d}", "√(2d)"),
        (r"\gamma^{i - j} \, \gamma^{-j}", "γ^(i−j) γ^(−j)"),
        (r"x / \frac{a}{b}", "x / (a / b)"),
        (r"\left\lfloor \frac{h}{g} \right\rfloor", "⌊h / g⌋"),
        (r"Q K^\top", "Q Kᵀ"),
        (r"f(-x, y)", "f(−x, y)"),
        (r"|i - j| \le \text{window_size}", "|i − j| ≤ window_size"),
        (r"\mathrm{dQ}_i", "dQ_i"),
        (
            r"b = \begin{cases} a & \text{if } t < n \\ 0 & \text{otherwise} \end{cases}",
            "b = { a if t < n; 0 otherwise",
        ),
    ],
)
def test_text_keeps_the_meaning(tex, text):
    assert formula_text(tex) == text


def test_mathml_is_well_formed_and_its_text_is_text():
    root = ElementTree.fromstring(formula_html(r"a < b \text{<i>&}"))
    assert "".join(root.itertext()) == "a<b<i>&"


@pytest.mark.parametrize(
    ("tex", "cause"),
    [
        (r"\fract{a}{b}", r"\\fract"),
        (r"\frac{a", "braces"),
        ("x^", "not a formula"),
        ("a & b", "&"),
    ],
)
def test_bad_tex_is_refused(tex, cause):
    with pytest.raises(ValueError, match=cause):
        formula_html(tex)
