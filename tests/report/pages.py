"""Making pages, reading them without a browser, and sessions to make them from."""

import json
import re
from html import unescape

from tests.build import RATES, START, Builder, prose, source_code
from tests.cli import run


def html_of(*arguments, stdin=None):
    result = run("report", *arguments, stdin=stdin)
    assert result.status == 0, result.err
    return result.out


def text_of(markup):
    return " ".join(unescape(re.sub(r"<[^>]*>", "", markup)).split())


def part(html, name):
    return re.search(rf'<section id="{name}">(.*?)</section>', html, re.S)[1]


def headline(html):
    return text_of(re.search(r"<h1>(.*?)</h1>", html, re.S)[1])


def steps(html):
    """Each step's title, and its sentences and texts to copy in order."""
    found = re.findall(
        r'(?s)<div class="(?:step|warning)">\s*<h3>(.*?)</h3>(.*?)\n</div>\n(?=<)', html
    )
    return [
        (
            text_of(title),
            [
                unescape(code).strip() or text_of(sentence)
                for code, sentence in re.findall(r"(?s)<pre>(.*?)</pre>|<p>(.*?)</p>", body)
            ],
        )
        for title, body in found
    ]


def table_rows(markup):
    """The cells of every table's rows and total, without the titles."""
    rows = re.findall(r"<tr.*?</tr>", re.sub(r"(?s)<thead>.*?</thead>", "", markup), re.S)
    return [[text_of(cell) for cell in re.findall(r"(?s)<t[hd].*?</t[hd]>", row)] for row in rows]


def dollars(text):
    """Read a figure, or the end of a range."""
    return float(text.split(" to ")[-1].replace("\u2212", "-").replace("$", "").replace(",", ""))


def chart_data(html, name="contexts"):
    return json.loads(re.search(r'id="chart-data">(.*?)</script>', html)[1])[name]


def losing_session():
    """sift loses money on `zealous`, and less on `abacus`."""
    built = Builder()
    built.user()
    for tool, size in (("read", 20), ("abacus", 8), ("zealous", 60)):
        text = source_code(size, 99)
        built.tool(tool, {"path": f"{tool}.py"}, text)
        if tool != "read":
            needed = text.split("\n")[12 if tool == "abacus" else 500]
            built.tool("edit", {"path": f"{tool}.py", "oldText": needed, "newText": ""}, "ok")
    built.reply()
    return built


def session(number=0, *, tool="read", section="rules", turns=2, priced=True, **options):
    """It has a stored prompt and a result that sift cuts. Later numbers are newer."""
    built = Builder(f"session-{number}", start=START + 86_400 * number, **options)
    if not priced:
        built.rates = dict.fromkeys(RATES, 0.0)
    built.system({"docs": prose(200), section: prose(100)}, tools=[tool])
    built.user()
    built.tool(tool, {"path": "orders.py"}, source_code(seed=number))
    built.reply()
    for _ in range(turns):
        built.turn()
    return built
