"""The page in headless Chromium."""

import io
import os
import re

import pytest
from pypdf import PdfReader
from selenium.webdriver import ActionChains, Keys

import siftkit
from tests.report.browser import CHROMIUM, DRIVER, Browser
from tests.report.pages import losing_session, session
from tests.shared import SAMPLES, SHARED, needs_shared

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
PAGES = {"samples": 7, "odd": 1, "unpriced": 1}  # with how many charts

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
# Each chart is drawn again without its labels and grid. Their places must then hold no strong ink.
COVERED = """
return Object.values(Chart.instances).flatMap((chart) => {
  const { labels, ctx, currentDevicePixelRatio: scale } = chart;
  chart.options.scales.y.grid.display = false;
  chart.update();
  chart.labels = [];
  chart.draw();
  const hasInk = ({ x, y, width }) => ctx
    .getImageData((x + 2) * scale, (y - 5) * scale, (width - 4) * scale, 10 * scale)
    .data.some((value, at) => at % 4 === 3 && value > 100);
  return labels.filter(hasInk).map((each) => each.text);
});
"""
BROKEN_WORDS = """
const texts = document.createTreeWalker(document.querySelector("main"), NodeFilter.SHOW_TEXT);
const [range, broken] = [new Range(), []];
while (texts.nextNode()) {
  const node = texts.currentNode;
  if (!node.parentNode.closest("table") || node.parentNode.closest(".long")) continue;
  for (const { 0: word, index } of node.data.matchAll(/\\w+/g)) {
    range.setStart(node, index);
    range.setEnd(node, index + word.length);
    if (range.getClientRects().length > 1) broken.push(word);
  }
}
return broken;
"""
STATUS = "return document.querySelector('[role=status]').textContent"
MARKS = """
const chart = Chart.getChart(arguments[0]);
chart.canvas.scrollIntoView();
const { left, top } = chart.canvas.getBoundingClientRect();
return chart.data.datasets.flatMap((set, number) => set.showLine ? [] : chart
  .getDatasetMeta(number).data.map(({ x, y }, at) => [left + x, top + y, set.data[at]]));
"""
# Chart.js handles the pointer in the next frame.
TOOLTIP = """
const [canvas, done] = arguments;
requestAnimationFrame(() => requestAnimationFrame(() => {
  const { opacity, title, body, x, width } = Chart.getChart(canvas).tooltip;
  const fits = x >= 0 && x + width <= canvas.clientWidth;
  const lines = body?.flatMap((each) => [...each.before, ...each.lines]);
  done(opacity && fits ? [...title, ...lines].join("\\n") : "");
}));
"""
TEXTS = """
return [...document.querySelectorAll(arguments[0])]
  .filter((each) => each.checkVisibility())
  .map((each) => each.textContent);
"""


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
        "losing": siftkit.report(losing_session().write(folder / "losing.jsonl")),
        "tiny": siftkit.report(session().write(folder / "tiny.jsonl")),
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
    assert browser.run(BROKEN_WORDS) == []
    assert browser.console() == []
    assert browser.requests() == [pages[name].as_uri()]
    assert browser.run(COVERED) == []


def test_the_first_step_and_its_settings_are_on_the_first_screen(browser, pages):
    browser.open(pages["samples"])
    bottom = "return document.querySelector('.step pre').getBoundingClientRect().bottom"
    assert browser.run(bottom) < 600


@pytest.mark.parametrize("width", [1040, 320])
def test_marks_have_their_dollars_and_causes_beside_them(browser, pages, width):
    browser.open(pages["samples"], width)
    written = [each["text"] for _, labels in browser.run(LABELS) for each in labels]
    assert {"$0.60 expired", "$0.72 model switch", "$0.56 thinking change"} <= set(written)
    assert any(re.fullmatch(r"\$[\d.]+ at the threshold", text) for text in written)


@pytest.mark.parametrize(("name", "width"), [("samples", 1040), ("samples", 320), ("odd", 1040)])
def test_it_prints_whole(browser, pages, name, width):
    browser.open(pages[name], width, "dark")
    sheets = PdfReader(io.BytesIO(browser.pdf())).pages
    text = "\n".join(sheet.extract_text() for sheet in sheets)
    printed = re.sub(r"\s", "", text).replace("\ufb01", "fi").replace("\ufb02", "fl")
    printed = printed.replace("\ufb00", "ff")
    for each in browser.run(
        TEXTS, "h1, h2, h3, main p:not(.code p), pre, dd, .legend li, tbody tr, tfoot tr"
    ):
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
    assert browser.driver.title == "siftkit report: 1 session"
    assert "Content Security Policy" in "".join(browser.console())


def test_a_sessions_name_leads_to_its_chart(browser, pages):
    browser.open(pages["samples"])
    for link in browser.driver.find_elements("css selector", "#dearest a"):
        name = link.text
        link.click()
        assert browser.run(TEXTS, ":target figcaption b") == [name]


def test_pointing_at_a_chart_gives_its_figures(browser, pages):
    browser.open(pages["samples"])
    canvas = browser.driver.find_element("css selector", "#dearest canvas")
    browser.run("arguments[0].scrollIntoView()", canvas)
    bottom = browser.run("return Chart.getChart(arguments[0]).chartArea.bottom", canvas)
    browser.point_at(canvas.rect["x"] + canvas.rect["width"] - 20, bottom - 2)
    said = browser.driver.execute_async_script(TOOLTIP, canvas)
    assert re.fullmatch(r"request \d+\nsimulated: [\d,]+ tokens\nrecorded: [\d,]+ tokens", said)
    assert browser.console() == []


@pytest.mark.parametrize("width", [1040, 320])
def test_pointing_at_any_mark_gives_its_figures(browser, pages, width):
    browser.open(pages["samples"], width)
    assert_every_mark_answers(browser, at_least=15)


def assert_every_mark_answers(browser, at_least):
    count = 0
    for canvas in browser.driver.find_elements("css selector", "canvas"):
        for x, y, mark in browser.run(MARKS, canvas):
            browser.point_at(round(x), round(y))
            said = browser.driver.execute_async_script(TOOLTIP, canvas)
            assert mark["title"] in said
            assert mark["detail"] in said
            count += 1
    assert count >= at_least


def test_the_pointer_snaps_to_the_dearest_miss_from_a_little_way_off(browser, pages):
    browser.open(pages["samples"])
    canvas = browser.driver.find_element("css selector", "#dearest canvas")
    x, y, dearest = browser.run(MARKS, canvas)[0]
    browser.point_at(x - 6, y + 8)
    assert dearest["tone"] == "miss"
    assert dearest["detail"] in browser.driver.execute_async_script(TOOLTIP, canvas)


@needs_shared
def test_the_crowded_charts_of_real_sessions_hide_nothing_on_a_phone(browser, tmp_path):
    (tmp_path / "real.html").write_bytes(siftkit.report(SHARED / "sessions/real").encode())
    browser.open(tmp_path / "real.html", 320)
    assert browser.run(COVERED) == []
    assert_every_mark_answers(browser, at_least=60)


def test_losses_are_marked_and_the_largest_leads(browser, pages):
    browser.open(pages["losing"])
    first, second, *others = browser.driver.find_elements("css selector", "#tools tbody tr")
    names = [row.find_element("css selector", "th") for row in (first, second, others[-1])]
    assert [name.text for name in names[:2]] == ["zealous", "abacus"]
    assert [row.text.endswith("loses money") for row in (first, second, others[-1])] == [1, 1, 0]
    red, also_red, plain = (name.value_of_css_property("color") for name in names)
    assert red == also_red != plain
    (said,) = browser.run(TEXTS, "#tools .lead")
    assert re.search("zealous|abacus", said)[0] == "zealous"


def press_copy(browser):
    """Reach the first Copy button with the keyboard, press it, and give the text above it."""
    ActionChains(browser.driver).send_keys(Keys.TAB).perform()
    button = browser.driver.switch_to.active_element
    assert button.text == "Copy"
    assert button.accessible_name.startswith("Copy the ")
    button.send_keys(Keys.ENTER)
    return browser.run(TEXTS, "pre")[0].strip()


def test_the_keyboard_copies_the_settings(browser, pages):
    browser.open(pages["samples"])
    assert len(browser.run(TEXTS, "button")) == len(browser.run(TEXTS, "pre"))
    settings = press_copy(browser)
    assert browser.wait_for(STATUS) == "Copied."
    browser.run("document.body.appendChild(document.createElement('textarea')).focus()")
    field = browser.driver.switch_to.active_element
    field.send_keys(Keys.SHIFT, Keys.INSERT)
    assert field.get_property("value") == settings


def test_without_a_clipboard_the_settings_are_selected(browser, pages):
    browser.open(pages["samples"])
    browser.run("delete Navigator.prototype.clipboard")
    settings = press_copy(browser)
    assert "selected" in browser.wait_for(STATUS)
    assert browser.run("return getSelection().toString()").strip() == settings


def test_each_chart_has_its_own_label_for_screen_readers(browser, pages):
    browser.open(pages["samples"])
    pace, *labels = (
        each.accessible_name for each in browser.driver.find_elements("css selector", "canvas")
    )
    assert "pace of summaries" in pace
    for label, name in zip(labels, browser.run(TEXTS, "#dearest figcaption b"), strict=True):
        assert name in label
    assert len(set(labels)) == len(labels)


def test_the_curve_marks_the_advice_and_is_told_in_words_on_request(browser, pages):
    browser.open(pages["samples"], 320)
    assert any(each["text"].startswith("advised") for each in browser.run(LABELS)[0][1])
    assert browser.run(TEXTS, "#pace details li") == []
    browser.driver.find_element("css selector", "#pace summary").send_keys(Keys.ENTER)
    marks = browser.run(MARKS, browser.driver.find_element("css selector", "#pace canvas"))
    lines = browser.run(TEXTS, "#pace details li")
    assert sorted(lines) == sorted(
        f"{mark['title']}: {mark['detail']}".replace("\n", " ") for _, _, mark in marks
    )


@pytest.mark.parametrize("width", [1040, 320])
def test_without_javascript_there_are_words_and_no_empty_boxes(browser, pages, width):
    browser.open(pages["samples"], width, scripts=False)
    assert browser.run(TEXTS, ".chart, canvas, button, .legend.lines") == []
    assert any("(advised)" in each for each in browser.run(TEXTS, "#pace li"))
    for words in ("#dearest figure .legend + .note", "#dearest figure .causes"):
        assert len(browser.run(TEXTS, words)) == PAGES["samples"] - 1
    assert browser.run(CLIPPED) == []


def test_a_tiny_session_is_advised_nothing(browser, pages):
    browser.open(pages["tiny"])
    assert browser.run(TEXTS, "#advice :is(pre, button, .step, .waterfall, #pace)") == []
    assert "No change" in browser.run(TEXTS, "header")[0]


def test_the_charts_follow_a_change_of_scheme_and_are_light_on_paper(browser, pages):
    browser.open(pages["samples"])
    ink = "Object.values(Chart.instances)[0].data.datasets[0].backgroundColor"
    light = browser.run(f"return {ink}")
    browser.use_scheme("dark")
    assert browser.wait_for(f"return {ink} !== '{light}'")
    browser.run(f"addEventListener('beforeprint', () => {{ window.printedIn = {ink}; }})")
    browser.pdf()
    assert browser.run("return printedIn") == light
