def test_a_starter_that_does_not_compile_is_found(draft):
    draft.edit("  N: int", "  N: int\n  threadIdx: int\n  NULL: int", "challenge.yaml")
    draft.edit("y, M, N)", "y, M, N, *unused)")
    draft.edit('"N": N}', '"N": N, "threadIdx": 1, "NULL": 1}')
    findings = draft.findings("bad_starter", with_submissions=True)
    assert "starter_solve.cu must compile and get wrong_answer, but got compile_error" in findings


def test_a_starter_that_passes_is_found(draft):
    draft.edit("out float32", "inout float32", "challenge.yaml")
    draft.edit("y.copy_(A @ x)", "y.clamp_(-100, 100)")
    draft.edit('"x": x}', '"x": x, "y": normal()}')
    assert "but got provisional" in draft.findings("bad_starter", with_submissions=True)
