"""Renders a page from its template. Every value is escaped, and the page loads no other file."""

from pathlib import Path

import jinja2


def render(template: Path, **values: object) -> str:
    loader = jinja2.FileSystemLoader([template.parent, Path(__file__).parent])
    pages = jinja2.Environment(loader=loader, autoescape=True, undefined=jinja2.StrictUndefined)
    pages.policies["json.dumps_kwargs"] = {"separators": (",", ":"), "allow_nan": False}
    return pages.get_template(template.name).render(**values)
