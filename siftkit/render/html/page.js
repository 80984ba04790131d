// Draws the charts and adds the Copy buttons. All figures and words come ready from Python.
"use strict";

const data = JSON.parse(document.getElementById("chart-data").textContent);
const compact = new Intl.NumberFormat("en", { notation: "compact", maximumSignificantDigits: 3 });
const SNAP_DISTANCE = 24; // in pixels, like the next
const SAME_PLACE = 1;
const MOST_IN_A_TOOLTIP = 4;

const colour = (name) => getComputedStyle(document.body).getPropertyValue(`--${name}`).trim();
const whole = (number) => number.toLocaleString("en");

// The pointer picks the nearest mark, with any that lie under it. Far from all, it reads the lines.
Chart.Interaction.modes.snap = (chart, event) => {
  const pointer = Chart.helpers.getRelativePosition(event, chart);
  const points = chart.data.datasets.flatMap((set, datasetIndex) =>
    chart
      .getDatasetMeta(datasetIndex)
      .data.map((element, index) => ({ element, datasetIndex, index, isMark: !set.showLine }))
      .filter(({ index }) => set.data[index].detail),
  );
  function nearest(some, distance, slack) {
    const least = Math.min(...some.map(distance));
    const near = some.filter((each) => distance(each) <= least + slack);
    return near.sort((a, b) => distance(a) - distance(b)).slice(0, MOST_IN_A_TOOLTIP);
  }
  const away = ({ element }) => Math.hypot(element.x - pointer.x, element.y - pointer.y);
  const across = ({ element }) => Math.abs(element.x - pointer.x);
  const lines = points.filter((each) => !each.isMark);
  const marks = points.filter((each) => each.isMark && (!lines[0] || away(each) < SNAP_DISTANCE));
  return marks[0] ? nearest(marks, away, SAME_PLACE) : nearest(lines, across, 0);
};

function axis(callback, more) {
  return {
    type: "linear",
    border: { display: false },
    grid: { color: colour("rule"), tickLength: 0 },
    ticks: { callback, maxTicksLimit: 6, maxRotation: 0, padding: 6, includeBounds: false },
    ...more,
  };
}

function line(points, tone, more) {
  const ink = { borderColor: colour(tone), backgroundColor: colour(tone) };
  const pen = { showLine: true, borderWidth: 2, borderJoinStyle: "round", pointRadius: 0 };
  return { data: points, ...pen, ...ink, ...more };
}

function marks(chart, tone, pointStyle, radius) {
  const isCrowded = chart.marks.length > 40;
  return {
    data: chart.marks.filter((mark) => mark.tone === tone),
    pointStyle,
    pointRadius: isCrowded ? radius / 2 : radius,
    pointHoverRadius: radius + 1,
    backgroundColor: colour(tone),
    borderColor: colour("card"),
    borderWidth: isCrowded ? 0 : 1,
    clip: false,
  };
}

function scatter(chart, datasets, scales) {
  // Marks of neighbouring requests may be shown together, each under its own title.
  const callbacks = {
    title: ([first]) => first?.raw.title,
    beforeLabel(item) {
      const before = this.dataPoints[this.dataPoints.indexOf(item) - 1] ?? item;
      return before.raw.title === item.raw.title ? undefined : item.raw.title;
    },
    label: (item) => item.raw.detail.split("\n"),
  };
  return {
    type: "scatter",
    data: { datasets },
    options: {
      animation: false,
      maintainAspectRatio: false,
      devicePixelRatio: Math.max(2, devicePixelRatio), // sharp on paper too
      layout: { padding: { top: 2 * LABEL_HEIGHT, right: 6 } }, // labels are always free to go here
      interaction: { mode: "snap" },
      plugins: { legend: { display: false }, tooltip: { callbacks, position: "nearest" } },
      scales,
    },
    plugins: [labelPlugin(chart, colour)],
  };
}

function contextChart(chart) {
  const sizes = (name, more) =>
    line(
      chart[name].map(([x, y]) => ({
        x,
        y,
        title: `request ${whole(x)}`,
        detail: `${name}: ${whole(y)} tokens`,
      })),
      name,
      { borderWidth: chart[name].length < chart.requests ? 1.25 : 2, ...more },
    );
  const limit = ({ name, points, tone }) =>
    line(points.map(([x, y]) => ({ x, y })), tone, {
      borderDash: name === "window" ? [] : [4, 4],
      borderWidth: tone === "tier" ? 2 : 1,
      stepped: true,
    });
  const datasets = [
    marks(chart, "miss", "circle", 4),
    marks(chart, "simulated", "rectRot", 6),
    marks(chart, "recorded", "rectRot", 6),
    sizes("simulated"),
    sizes("recorded", { fill: "origin", backgroundColor: `${colour("recorded")}22` }),
    ...chart.limits.map(limit),
  ];
  const request = (value) => (Number.isInteger(value) ? whole(value) : "");
  return scatter(chart, datasets, {
    x: axis(request, { min: 1, max: chart.requests, grid: { display: false, tickLength: 0 } }),
    y: axis((value) => compact.format(value).replace("K", "k"), { min: 0, max: chart.top }),
  });
}

function paceChart(chart) {
  const datasets = [
    marks(chart, "gain", "circle", 7),
    marks(chart, "recorded", "rect", 6),
    marks(chart, "simulated", "circle", 4),
    marks(chart, "loss", "triangle", 6),
    line(chart.curve.map(([x, y]) => ({ x, y })), "simulated"),
  ];
  const dollars = (value) => `${value < 0 ? "-" : ""}$${whole(Math.abs(value))}`;
  // A loss too small to see earns no room below the axis.
  const savings = chart.marks.map((mark) => mark.y);
  const min = Math.min(...savings) < -0.01 * Math.max(...savings) ? undefined : 0;
  const title = { display: true, text: "summaries per 1,000 requests" };
  return scatter(chart, datasets, {
    x: axis(whole, { min: 0, title, grid: { display: false, tickLength: 0 } }),
    y: axis(dollars, { min }),
  });
}

function drawAll() {
  Chart.defaults.color = colour("muted");
  Chart.defaults.font.family = getComputedStyle(document.body).fontFamily;
  for (const canvas of document.querySelectorAll("canvas")) {
    const { number, answer } = canvas.dataset;
    Chart.getChart(canvas)?.destroy();
    new Chart(canvas, number ? contextChart(data.contexts[number]) : paceChart(data.paces[answer]));
  }
}

// A canvas keeps the colours that it was drawn in, and paper is light.
function drawForPaper(isPaper) {
  document.documentElement.classList.toggle("paper", isPaper);
  drawAll();
}

function enableCopying(box) {
  const [code, button, status] = ["pre", "button", "[role=status]"].map((each) =>
    box.querySelector(each),
  );
  button.addEventListener("click", async () => {
    try {
      await navigator.clipboard.writeText(code.textContent.trim());
      status.textContent = "Copied.";
    } catch {
      // A page that is served over plain HTTP has no clipboard.
      getSelection().selectAllChildren(code);
      status.textContent = "The text is selected. Copy it with your keyboard.";
    }
  });
  button.addEventListener("blur", () => (status.textContent = ""));
}

document.documentElement.classList.add("scripted");
document.querySelectorAll(".code").forEach(enableCopying);
for (const each of document.querySelectorAll(".pace details")) each.removeAttribute("open");
addEventListener("beforeprint", () => drawForPaper(true));
addEventListener("afterprint", () => drawForPaper(false));
matchMedia("(prefers-color-scheme: dark)").addEventListener("change", drawAll);
drawAll();
