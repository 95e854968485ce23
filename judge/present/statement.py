"""A statement: the author's prose, then all that can be generated from the challenge itself."""

import re
import textwrap
from collections import defaultdict

from markupsafe import Markup

from judge.challenge.manifest import Limits
from judge.challenge.model import Challenge
from judge.challenge.signature import Signature
from judge.forms.cuda.starter import layout
from judge.forms.table import starters_of
from judge.present.case_table import METRICS
from judge.present.evaluation import worked_example
from judge.present.prose import render_prose
from judge.present.templating import environment
from judge.present.tolerances import SEED, best_known
from judge.records.text import byte_size, describe_scalars, figure, short_exponent


def statement_html(challenge: Challenge, *, terminal: bool = False) -> Markup:
    """A fragment that needs judge.css, with no script and no inline style of the judge's.

    For a `terminal`, formulas and pictures are text. Raises BrokenChallenge.
    """
    manifest = challenge.manifest
    suite = challenge.suite(SEED)
    pages = environment()
    pages.filters.update(
        layout=layout, figure=figure, byte_size=byte_size, scalars=describe_scalars, bound=_bound
    )
    pages.globals.update(
        terminal=terminal,
        challenge=challenge,
        manifest=manifest,
        suite=suite,
        starters=starters_of(manifest).values(),
    )
    if not suite.example:
        return Markup(pages.get_template("problem_statement.html").render())
    fragment = pages.get_template("statement.html").render(
        prose=render_prose(challenge, terminal),
        declaration=_declaration(manifest.signature),
        example=worked_example(challenge, suite.example),
        value_ranges=_value_ranges(manifest.limits, manifest.signature),
        tolerances=best_known(challenge, suite),
        metrics=METRICS,
    )
    return Markup(fragment)


def _declaration(signature: Signature) -> str:
    """Broken only between parameters."""
    unbreakable = re.sub(r"(?<!,) ", "~", signature.declaration) + ";"
    indent = " " * (unbreakable.index("(") + 1)
    lines = textwrap.fill(unbreakable, 76, subsequent_indent=indent, break_long_words=False)
    return lines.replace("~", " ")


def _value_ranges(
    limits: Limits, signature: Signature
) -> list[tuple[list[str], float, float, bool]]:
    """Names, bounds and whether the names are tensors. Tensors with equal bounds share a line."""
    tensors = {tensor.name for tensor in signature.tensors}
    groups = defaultdict(list)
    for limit in limits.values:
        groups[limit.low, limit.high, None if limit.name in tensors else limit.name].append(
            limit.name
        )
    return [(names, low, high, not measure) for (low, high, measure), names in groups.items()]


def _bound(value: float) -> str:
    """In full: a rounded limit would promise something else."""
    whole = value == int(value) and abs(value) < 1e12
    return str(int(value)) if whole else short_exponent(repr(value))
