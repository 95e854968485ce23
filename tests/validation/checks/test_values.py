def limit(draft, values):
    draft.edit("limits:", f"limits:\n  values: {values}", "challenge.yaml")


def test_an_input_outside_its_limit_is_found(draft):
    limit(draft, "{A: [-5, 2]}")
    assert "performance: A spans [" in draft.findings("outside_limits")


def test_a_measured_quantity_is_bounded_too(draft):
    limit(draft, "{products: [-1, 1]}")
    draft.add('MEASURES = {"products": lambda A, x, *_: A * x}')
    assert "performance: products spans [" in draft.findings("outside_limits")


def test_a_limit_that_no_case_nears_is_found(draft):
    limit(draft, "{A: [-5, 5], x: [-1000, 1000]}")
    (line,) = draft.findings("limit_not_reached").splitlines()
    assert "x may be as large as 1000" in line


def test_a_bound_that_float32_rounds_up_is_obeyed(draft):
    limit(draft, "{x: [0, 0.1]}")
    draft.edit("x=normal()", "x=constant(0.1)")
    assert draft.findings("outside_limits") == ""


def test_a_limit_on_an_unknown_name_is_explained(draft):
    limit(draft, "{X: [-5, 5]}")
    assert "did you mean 'x'" in draft.findings("broken")
