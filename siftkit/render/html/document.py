"""The page's template is filled here, and sealed with a Content-Security-Policy."""

import re
from base64 import b64encode
from hashlib import sha256
from importlib.resources import files

from jinja2 import Environment, FunctionLoader, StrictUndefined
from markupsafe import Markup

from siftkit.render import advice_paragraphs, escape
from siftkit.render.html import charts
from siftkit.render.html.pace import pace_chart
from siftkit.render.html.tables import lay_out
from siftkit.reports import words
from siftkit.reports.page.privacy import without_folders
from siftkit.reports.page.report import PageContent
from siftkit.version import VERSION

# Developer tools would try to fetch the map.
_SOURCE_MAP = re.compile(r"(?m)^//# sourceMappingURL=.*$")
# Only such a word may be broken to fit a table's cell.
_LONG_WORD = re.compile(r"[^\s-]{24}")


def as_html(page: PageContent) -> str:
    """Lay the content out as one HTML document that needs no other file."""

    def shown(text: str) -> str:
        for exact, short in page.short_names.items():
            text = text.replace(exact, short)
        return escape.visible(text if page.full_paths else without_folders(text))

    environment = Environment(
        loader=FunctionLoader(_asset),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
        # Every plain string passes here, so no part of the template can forget to.
        finalize=lambda value: shown(value) if _is_plain(value) else value,
    )
    environment.filters["prose"] = lambda text: _with_code(shown(text))
    environment.filters["sentences"] = _sentences
    environment.tests["unbroken"] = _LONG_WORD.search
    environment.tests["code"] = lambda line: isinstance(line, advice_paragraphs.CodeSnippet)
    environment.tests["shortened"] = lambda text: shown(text) != escape.visible(text)
    style = _asset("page.css")
    drawn = list(map(charts.context_chart, page.contexts))
    answers = advice_paragraphs.answers(page.advice) if page.advice else []
    own_script = _asset("labels.js") + _asset("page.js")
    scripts = [_SOURCE_MAP.sub("", _asset("vendor/chart.umd.min.js")), own_script]
    return environment.get_template("page.html.j2").render(
        page=page,
        answers=[
            (each.extra, advice_paragraphs.blocks(each), pace_chart(each)) for each in answers
        ],
        charts=charts,
        drawn=drawn,
        lay_out=lay_out,
        words=words,
        version=VERSION,
        policy=Markup(_policy(style, scripts)),
        style=Markup(style),
        scripts=map(Markup, scripts),
    )


def _is_plain(value: object) -> bool:
    return isinstance(value, str) and not isinstance(value, Markup)


def _asset(name: str) -> str:
    return files("siftkit.render.html").joinpath(name).read_text("utf-8")


def _sentences(verdict: str) -> list[str]:
    """Split a verdict, leaving out the sentence that points to `tune`: its advice is here."""
    return [each for each in re.split(r"(?<=\.) ", verdict) if "`siftkit tune`" not in each]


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
