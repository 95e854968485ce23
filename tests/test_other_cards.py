"""The catalogue's files build and fit on cards other than Hopper, or say what they need.

PTX is forward compatible, so plain CUDA that builds for the oldest card builds for all. By default
only the accepted files and those with a card's own features are built, and the plain ones only
for the oldest card. `make other-cards` builds every file for every card.
"""

import os
import re
from concurrent.futures import ThreadPoolExecutor

import pytest

from judge.challenge.call import case_scalars
from judge.challenge.catalogue import challenge_names, load_challenge, locate
from judge.forms.form import Build, Target
from judge.forms.probes import probe_scalars
from judge.forms.submission import Submission
from judge.forms.table import compile_submission
from judge.records.errors import Stop
from judge.validation.checks.submissions import submission_files
from judge.validation.expectations import expected_verdicts, unmet_need

# With the most shared memory that a block may have, from the CUDA programming guide.
CARDS = [
    Target("sm_75", 40, 64 * 1024),
    Target("sm_80", 108, 163 * 1024),
    Target("sm_89", 128, 99 * 1024),
    Target("sm_120a", 170, 99 * 1024),
]
OWN_FEATURES = re.compile(
    r"\basm\b|__CUDA_ARCH|wmma|__pipeline|__reduce_|__cluster|#include <cuda/"
)


def cards_to_try(path):
    text, fit = path.read_text(), [card for card in CARDS if not unmet_need(path, card)]
    if os.environ.get("ALL_TESTS") or OWN_FEATURES.search(text):
        return fit
    if path.parent.name == "accepted" or re.search(r"^\s*shared:", text, re.MULTILINE):
        # The smallest shared memory that it claims to fit in is tried too.
        return {*fit[:1], *sorted(fit, key=lambda card: card.max_shared_bytes)[:1]}
    return []


@pytest.mark.parametrize("name", challenge_names())
def test_a_file_builds_and_fits_on_each_card_that_has_what_it_needs(name):
    challenge = load_challenge(name)
    manifest = challenge.manifest
    scalar_sets = [case_scalars(manifest, case) for case in challenge.suite(0).cases]
    scalar_sets += probe_scalars(manifest)

    def surprise(path, card):
        try:
            program = compile_submission(Build(Submission.read(path), manifest, scalar_sets, card))
            for scalars in scalar_sets:
                program.form.work(program, manifest, scalars)
        except Stop as stop:
            if stop.verdict not in expected_verdicts(path, on_gpu=True):
                return f"{path.name} on {card.architecture}: {stop.message}"
        return None

    files = [path for path in submission_files(locate(name)) if path.suffix == ".cu"]
    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        tried = [pool.submit(surprise, path, card) for path in files for card in cards_to_try(path)]
    assert [build.result() for build in tried if build.result()] == []
