"""Fills in the starters, each of which is a template in its form's package."""


def render(template: str, **values: object) -> str:
    import jinja2

    templates = jinja2.Environment(
        loader=jinja2.PackageLoader("judge.forms", "."),
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
    )
    return templates.get_template(template).render(**values)
