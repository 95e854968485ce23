"""An author's challenge.html, rendered: the part of a statement that is not generated."""

import re
import traceback
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any

import jinja2
import jinja2.ext
from markupsafe import Markup

from judge.challenge.catalogue import CATALOGUE
from judge.challenge.model import Challenge
from judge.present.evaluation import influence
from judge.present.formula import formula_html, formula_text
from judge.present.picture import Picture
from judge.present.templating import environment
from judge.records.errors import BrokenChallenge, did_you_mean

FILE = "challenge.html"
MAX_BYTES = 2**20

# Whichever opens first wins, so TeX may hold {{ and a Jinja string may hold \(.
_SPANS = re.compile(
    r"\{%-?\s*raw\s*-?%\}.*?\{%-?\s*endraw\s*-?%\}|\{\{.*?\}\}|\{%.*?%\}|\{#.*?#\}"
    r"|\\\((?P<inline>.*?)\\\)|\\\[(?P<display>.*?)\\\]|(?P<unclosed>\\[(\[])",
    re.DOTALL,
)


@dataclass(frozen=True)
class Prose:
    html: Markup = field(default_factory=Markup)
    arguments: Mapping[str, str] = field(default_factory=dict)
    """What each argument means, where the author says."""
    measures: Mapping[str, str] = field(default_factory=dict)
    """Likewise for the quantities that the limits bound."""


def render_prose(challenge: Challenge, terminal: bool) -> Prose:
    manifest = challenge.manifest
    path = manifest.directory / FILE
    if challenge.foreign or not path.exists():
        return Prose()

    loader = _Loader([manifest.directory, manifest.directory.parent, CATALOGUE], "utf-8-sig")
    templates = environment(loader)
    templates.add_extension(_Formulas)
    templates.globals.update(
        math=partial(_formula, terminal),
        grid=partial(_grid, terminal),
        influence=partial(influence, challenge),
    )
    try:
        module = _run(templates.get_template(FILE))
    except Exception as error:
        raise BrokenChallenge(_located(error, path, loader.files)) from error

    def meanings(variable: str, known: Collection[str]) -> Mapping[str, str]:
        given = getattr(module, variable, {})
        if not isinstance(given, Mapping):
            raise BrokenChallenge(f"{path}: '{variable}' must map names to what they mean")
        if unknown := [str(name) for name in given if name not in known]:
            hint = did_you_mean(unknown[0], known)
            raise BrokenChallenge(f"{path}: '{variable}' describes '{unknown[0]}'; {hint}")
        return given

    return Prose(
        Markup(module),
        meanings("arguments", [parameter.name for parameter in manifest.signature.parameters]),
        meanings("measures", [limit.name for limit in manifest.limits.values]),
    )


def _run(template: jinja2.Template) -> jinja2.environment.TemplateModule:
    """Unlike `render`, `make_module` does not itself put the template's lines into tracebacks."""
    try:
        return template.make_module()
    except Exception:
        template.environment.handle_exception()


def _formula(terminal: bool, tex: str, display: bool = False) -> Markup:
    if not terminal:
        return formula_html(tex, display)
    tag = "blockquote" if display else "var"
    return Markup("<{0}>{1}</{0}>").format(tag, formula_text(tex))


def _grid(terminal: bool, *arguments: Any, **options: Any) -> Markup:
    picture = Picture.of(*arguments, **options)
    template = environment().get_template("picture.html")
    return Markup(template.render(picture=picture, terminal=terminal))


def _located(error: Exception, path: Path, templates: Collection[str]) -> str:
    if isinstance(error, jinja2.TemplateSyntaxError):
        return f"{error.filename or path}:{error.lineno}: {error.message}"
    frames = traceback.extract_tb(error.__traceback__)
    own = [f"{frame.filename}:{frame.lineno}" for frame in frames if frame.filename in templates]
    return f"{own[-1] if own else path}: {error}"


class _Loader(jinja2.FileSystemLoader):
    """Remembers which files are templates, and refuses those that cannot be."""

    def __init__(self, directories: list[Path], encoding: str) -> None:
        super().__init__(directories, encoding)
        self.files: set[str] = set()

    def get_source(
        self, environment: jinja2.Environment, template: str
    ) -> tuple[str, str, Callable[[], bool]]:
        try:
            source, filename, current = super().get_source(environment, template)
        except UnicodeDecodeError:
            raise ValueError(f"{template} is not UTF-8 text; save it as UTF-8") from None
        except jinja2.TemplateNotFound:
            raise ValueError(f"there is no template '{template}'") from None
        if len(source) > MAX_BYTES:
            raise ValueError(f"{template} is larger than the limit of 1 MiB")
        self.files.add(filename)
        return source, filename, current


class _Formulas(jinja2.ext.Extension):
    """Turns \\( TeX \\) and \\[ TeX \\] into calls of `math`, keeping every line's number."""

    def preprocess(self, source: str, name: str | None, filename: str | None = None) -> str:
        def call(match: re.Match[str]) -> str:
            if match["unclosed"]:
                line = 1 + source.count("\n", 0, match.start())
                message = f"the formula that opens with {match[0]} is never closed"
                raise jinja2.TemplateSyntaxError(message, line, name, filename)
            if match.lastgroup is None:
                return match[0]
            tex, display = match[match.lastgroup], match.lastgroup == "display"
            return "{{ math(" + f"{tex!r}, {display})" + "\n" * tex.count("\n") + " }}"

        return _SPANS.sub(call, source)
