def test_a_draw_that_ignores_its_generator_is_found(draft):
    draft.edit("3, 5", "3, 5, x=lambda rng, shape: np.random.default_rng().random(shape)")
    assert draft.findings("not_repeatable").startswith("ragged: x differs between two draws")


def test_values_from_an_unseeded_generator_are_found(draft):
    draft.edit("3, 5", "3, 5, x=np.random.default_rng().random(5)")
    assert draft.findings("not_repeatable").startswith("ragged: x differs between two draws")


def test_sizes_that_change_between_runs_are_found(draft):
    draft.add("SIZES = iter(range(2, 40))")
    draft.edit("3, 5", "next(SIZES), 5")
    assert "other cases or sizes" in draft.findings("not_repeatable")


def test_the_global_generators_are_seeded_while_cases_are_made(draft):
    draft.edit("3, 5", "3, 5, A=np.random.rand(3, 5), x=torch.randn(5)")
    assert draft.validate().findings == ()
