"""Filling the page's template, and sealing the result with a Content-Security-Policy."""

import re
from base64 import b64encode
from hashlib import sha256
from importlib.resources import files

from jinja2 import Environment, FunctionLoader, StrictUndefined
from markupsafe import Markup

from siftkit.render import escape
from siftkit.render.html.charts import chart_data
from siftkit.render.html.tables import grid
from siftkit.reports import words
from siftkit.reports.page.privacy import without_folders
from siftkit.reports.page.report import Page
from siftkit.version import VERSION

# Developer tools would try to fetch the map.
_SOURCE_MAP = re.compile(r"(?m)^//# sourceMappingURL=.*$")


def as_html(page: Page) -> str:
    def shown(text: str) -> str:
        return escape.visible(text if page.full_paths else without_folders(text))

    environment = Environment(
        loader=FunctionLoader(_asset),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
        # Every plain string passes here, so no part of the template can forget to.
        finalize=lambda value: shown(value) if type(value) is str else value,
    )
    environment.filters["prose"] = lambda text: _with_code(shown(text))
    style = _asset("page.css")
    scripts = [_SOURCE_MAP.sub("", _asset("vendor/chart.umd.min.js")), _asset("page.js")]
    return environment.get_template("page.html.j2").render(
        page=page,
        charts=chart_data(page, shown),
        grid=grid,
        words=words,
        version=VERSION,
        policy=Markup(_policy(style, scripts)),
        style=Markup(style),
        scripts=map(Markup, scripts),
    )


def _asset(name: str) -> str:
    return files("siftkit.render.html").joinpath(name).read_text("utf-8")


def _with_code(text: str) -> Markup:
    """The reports put commands between backticks."""
    parts = re.split("`([^`]+)`", text)
    return Markup().join(
        Markup("<code>{}</code>").format(part) if number % 2 else part
        for number, part in enumerate(parts)
    )


def _policy(style: str, scripts: list[str]) -> str:
    """Only these very scripts and this style may run, and nothing may be fetched."""

    def source(text: str) -> str:
        return f"'sha256-{b64encode(sha256(text.encode()).digest()).decode()}'"

    return (
        f"default-src 'none'; script-src {' '.join(map(source, scripts))};"
        f" style-src {source(style)}; base-uri 'none'; form-action 'none'"
    )
