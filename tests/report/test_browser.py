"""The page in headless Chromium."""

import os

import pytest

import siftkit
from tests.report.browser import CHROMIUM, DRIVER, Browser
from tests.report.pages import session
from tests.shared import SAMPLES

pytestmark = pytest.mark.skipif(
    not (CHROMIUM and DRIVER) and not os.environ.get("CI"),
    reason="chromium and chromedriver are not on PATH",
)

CHARTS = ["path", "context", "tools", "scenarios", "curve"]
HOSTILE = {
    "tool": "</script><img src=x onerror=alert(1)>",
    "section": "<!--<script>{{ 7 * 7 }}" + "W" * 150,
    "model": '"><svg onload=alert(2)>&amp;',
}
# Windows allows no angle brackets in a file's name.
HOSTILE_FILE = ("&lt;b&gt;'" if os.name == "nt" else "<img src=x>&lt;'") + "W" * 120 + ".jsonl"
SCENARIO = "<iframe src=x>"

# Axes and labels are grey, so pixels of strong colour are data.
COLOURED_PIXELS = """
const counts = {};
for (const canvas of document.querySelectorAll("canvas")) {
  const { data } = canvas.getContext("2d").getImageData(0, 0, canvas.width, canvas.height);
  let count = 0;
  for (let at = 0; at < data.length; at += 4) {
    const rgb = [data[at], data[at + 1], data[at + 2]];
    count += data[at + 3] > 200 && Math.max(...rgb) - Math.min(...rgb) > 80;
  }
  counts[canvas.id.replace("-chart", "")] = count;
}
return counts;
"""
OPEN_ALL = "document.querySelectorAll('details').forEach((each) => { each.open = true; })"


@pytest.fixture(scope="module")
def browser():
    assert CHROMIUM and DRIVER, "install chromium and chromium-driver"
    own = Browser()
    yield own
    own.driver.quit()


@pytest.fixture(scope="module")
def pages(tmp_path_factory):
    folder = tmp_path_factory.mktemp("pages")
    hostile = session(**HOSTILE).write(folder / HOSTILE_FILE)
    made = {
        "samples": siftkit.report(SAMPLES),
        "hostile": siftkit.report(hostile, {SCENARIO: {"sift": True}}),
        "unpriced": siftkit.report(session(priced=False).write(folder / "unpriced.jsonl")),
    }
    for name, html in made.items():
        (folder / f"{name}.html").write_bytes(html.encode())
    return {name: folder / f"{name}.html" for name in made}


@pytest.mark.parametrize(("width", "scheme"), [(1040, "light"), (1040, "dark"), (340, "light")])
@pytest.mark.parametrize("name", ["samples", "hostile", "unpriced"])
def test_it_draws_quietly_offline_and_within_the_screen(browser, pages, name, width, scheme):
    browser.open(pages[name], width, scheme)
    browser.run(OPEN_ALL)
    drawn = {chart for chart, count in browser.run(COLOURED_PIXELS).items() if count > 50}
    assert drawn == ({"context"} if name == "unpriced" else set(CHARTS))
    assert browser.run("return document.documentElement.scrollWidth") <= width
    assert browser.console() == []
    assert browser.requests() == [pages[name].as_uri()]


def test_hostile_names_are_shown_as_text(browser, pages):
    browser.open(pages["hostile"])
    cells = browser.run("return [...document.querySelectorAll('th, td')].map((e) => e.textContent)")
    names = {HOSTILE["tool"], HOSTILE["section"], f"test/{HOSTILE['model']}", HOSTILE_FILE}
    assert names | {SCENARIO} <= set(cells)
    assert HOSTILE["tool"] in browser.run("return Chart.getChart('tools-chart').data.labels")
    assert browser.run("return document.querySelector('option').text").endswith(HOSTILE_FILE)
    assert browser.run("return document.querySelectorAll('img, iframe, [onload]').length") == 0
    assert browser.run("return document.scripts.length") == 3


def test_the_policy_stops_any_other_script(browser, pages, tmp_path):
    extra = b"<script>document.title = 'ran'</script></body>"
    (tmp_path / "page.html").write_bytes(pages["unpriced"].read_bytes().replace(b"</body>", extra))
    browser.open(tmp_path / "page.html")
    assert browser.driver.title == "siftkit report: 1 Pi session"
    assert "Content Security Policy" in "".join(browser.console())


def test_choosing_a_session_draws_it(browser, pages):
    browser.open(pages["samples"])
    lengths = []
    for option in browser.driver.find_elements("css selector", "#session option"):
        option.click()
        lengths.append(browser.run("return Chart.getChart('context-chart').scales.x.max"))
        assert f"{lengths[-1]} requests." in browser.driver.find_element("id", "context").text
    assert len(set(lengths)) == len(list(SAMPLES.glob("*.jsonl")))
    assert browser.console() == []


@pytest.mark.parametrize(("chart", "word"), [("context", " tokens"), ("curve", " compaction")])
def test_pointing_at_a_chart_gives_its_figures(browser, pages, chart, word):
    browser.open(pages["samples"])
    canvas = browser.driver.find_element("id", f"{chart}-chart")
    canvas.click()
    lines = browser.wait_for(f"return Chart.getChart('{chart}-chart').tooltip.body?.[0]?.lines")
    assert word in lines[0]
    assert browser.console() == []


def test_the_charts_follow_a_change_of_scheme(browser, pages):
    browser.open(pages["samples"])
    ink = "Chart.getChart('path-chart').options.scales.y.ticks.color"
    light = browser.run(f"return {ink}")
    browser.use_scheme("dark")
    assert browser.wait_for(f"return {ink} !== '{light}'")
