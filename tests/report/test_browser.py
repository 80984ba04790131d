"""The page in headless Chromium."""

import io
import os
import re

import pytest
from pypdf import PdfReader

import siftkit
from tests.report.browser import CHROMIUM, DRIVER, Browser
from tests.report.pages import session
from tests.shared import SAMPLES

pytestmark = pytest.mark.skipif(
    not (CHROMIUM and DRIVER) and not os.environ.get("CI"),
    reason="chromium and chromedriver are not on PATH",
)

LONG_NAMES = {"tool": "mcp__" + "w" * 100, "section": "rules_" + "w" * 100, "model": "m" * 120}
# Windows allows no angle brackets in a file's name.
ODD_FILE = ("&lt;b&gt;'" if os.name == "nt" else "<img src=x>&lt;'") + "W" * 120 + ".jsonl"
SCENARIOS = {"</script><iframe src=x>{{ 7 * 7 }}": {"sift": True}}
# Enough for a table that runs over several sheets.
MANY_SCENARIOS = {f"keep-{number}": {"mask": True, "mask_keep": number} for number in range(1, 60)}
PAGES = {"samples": 6, "odd": 1, "unpriced": 1}  # with how many charts

# Axes and labels are grey, so pixels of strong colour are data.
COLOURED_PIXELS = """
return [...document.querySelectorAll("canvas")].map((canvas) => {
  const { data } = canvas.getContext("2d").getImageData(0, 0, canvas.width, canvas.height);
  let count = 0;
  for (let at = 0; at < data.length; at += 4) {
    const rgb = [data[at], data[at + 1], data[at + 2]];
    count += data[at + 3] > 200 && Math.max(...rgb) - Math.min(...rgb) > 80;
  }
  return count;
});
"""
CLIPPED = """
const sticksOut = (each) => {
  const { right } = each.getBoundingClientRect();
  const room = (each.parentNode.closest("section") ?? document.body).getBoundingClientRect().right;
  return right > room + 1 || (each.clientWidth && each.scrollWidth > each.clientWidth + 1);
};
return [...document.querySelectorAll("body *")].filter(sticksOut).map((each) => each.outerHTML);
"""
LABELS = """
return Object.values(Chart.instances).map((chart) => [chart.width, chart.labels]);
"""
TEXTS = "return [...document.querySelectorAll(arguments[0])].map((each) => each.textContent)"


@pytest.fixture(scope="module")
def browser():
    assert CHROMIUM and DRIVER, "install chromium and chromium-driver"
    own = Browser()
    yield own
    own.driver.quit()


@pytest.fixture(scope="module")
def pages(tmp_path_factory):
    folder = tmp_path_factory.mktemp("pages")
    odd = session(**LONG_NAMES).write(folder / ODD_FILE)
    made = {
        "samples": siftkit.report(SAMPLES),
        "odd": siftkit.report(odd, SCENARIOS | MANY_SCENARIOS, full_paths=True),
        "unpriced": siftkit.report(session(priced=False).write(folder / "unpriced.jsonl")),
    }
    for name, html in made.items():
        (folder / f"{name}.html").write_bytes(html.encode())
    return {name: folder / f"{name}.html" for name in made}


@pytest.mark.parametrize(("width", "scheme"), [(1040, "light"), (760, "dark"), (320, "light")])
@pytest.mark.parametrize("name", PAGES)
def test_it_draws_quietly_offline_and_clips_nothing(browser, pages, name, width, scheme):
    browser.open(pages[name], width, scheme)
    assert [count > 50 for count in browser.run(COLOURED_PIXELS)] == [True] * PAGES[name]
    assert browser.run("return document.documentElement.scrollWidth") <= width
    assert browser.run(CLIPPED) == []
    for room, labels in browser.run(LABELS):
        assert all(0 <= each["x"] <= room - each["width"] for each in labels)
    assert browser.console() == []
    assert browser.requests() == [pages[name].as_uri()]


def test_the_first_step_and_its_settings_are_on_the_first_screen(browser, pages):
    browser.open(pages["samples"])
    bottom = "return document.querySelector('.steps pre').getBoundingClientRect().bottom"
    assert browser.run(bottom) < 600


@pytest.mark.parametrize("width", [1040, 320])
def test_marks_have_their_dollars_and_causes_beside_them(browser, pages, width):
    browser.open(pages["samples"], width)
    written = [each["text"] for _, labels in browser.run(LABELS) for each in labels]
    assert {"$0.60 expired", "$0.72 model switch", "$0.56 thinking change"} <= set(written)
    assert any(re.fullmatch(r"\$[\d.]+ Pi's threshold", text) for text in written)


@pytest.mark.parametrize(("name", "width"), [("samples", 1040), ("samples", 320), ("odd", 1040)])
def test_it_prints_whole(browser, pages, name, width):
    browser.open(pages[name], width, "dark")
    sheets = PdfReader(io.BytesIO(browser.pdf())).pages
    text = "\n".join(sheet.extract_text() for sheet in sheets)
    printed = re.sub(r"\s", "", text).replace("\ufb01", "fi").replace("\ufb02", "fl")
    printed = printed.replace("\ufb00", "ff")
    for each in browser.run(TEXTS, "h1, h2, h3, main p, pre, dd, .legend li, tbody tr, tfoot tr"):
        assert re.sub(r"\s", "", each) in printed
    assert len(re.findall(r"(?m)^total\b", text)) == len(browser.run(TEXTS, "tfoot"))
    assert all(each["text"] in text for _, labels in browser.run(LABELS) for each in labels[:1])
    assert browser.console() == []


def test_odd_names_are_shown_as_text(browser, pages):
    browser.open(pages["odd"])
    cells = browser.run(TEXTS, "th, td")
    assert {*SCENARIOS, LONG_NAMES["tool"], LONG_NAMES["section"]} <= set(cells)
    assert any(each.endswith(ODD_FILE) for each in cells)
    assert browser.run("return document.querySelectorAll('img, iframe').length") == 0
    assert browser.run("return document.scripts.length") == 3


def test_the_policy_stops_any_other_script(browser, pages, tmp_path):
    extra = b"<script>document.title = 'ran'</script></body>"
    (tmp_path / "page.html").write_bytes(pages["unpriced"].read_bytes().replace(b"</body>", extra))
    browser.open(tmp_path / "page.html")
    assert browser.driver.title == "siftkit report: 1 Pi session"
    assert "Content Security Policy" in "".join(browser.console())


def test_a_sessions_name_leads_to_its_chart(browser, pages):
    browser.open(pages["samples"])
    for link in browser.driver.find_elements("css selector", "#dearest a"):
        name = link.text
        link.click()
        assert browser.run(TEXTS, ":target figcaption b") == [name]


def test_pointing_at_a_chart_gives_its_figures(browser, pages):
    browser.open(pages["samples"])
    browser.driver.find_element("css selector", "canvas").click()
    lines = browser.wait_for("return Object.values(Chart.instances)[0].tooltip.body?.at(-1)?.lines")
    assert re.fullmatch(r"recorded: [\d,]+ tokens", lines[0])
    assert browser.console() == []


def test_the_charts_follow_a_change_of_scheme_and_are_light_on_paper(browser, pages):
    browser.open(pages["samples"])
    ink = "Object.values(Chart.instances)[0].data.datasets[0].backgroundColor"
    light = browser.run(f"return {ink}")
    browser.use_scheme("dark")
    assert browser.wait_for(f"return {ink} !== '{light}'")
    browser.run(f"addEventListener('beforeprint', () => {{ window.printedIn = {ink}; }})")
    browser.pdf()
    assert browser.run("return printedIn") == light
