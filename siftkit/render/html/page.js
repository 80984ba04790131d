// Draws the charts. Names from the sessions only ever reach a canvas, never the document.
"use strict";

const data = JSON.parse(document.getElementById("chart-data").textContent);
const picker = document.getElementById("session");
const compact = new Intl.NumberFormat("en", { notation: "compact", maximumSignificantDigits: 3 });

const colour = (name) => getComputedStyle(document.body).getPropertyValue(`--${name}`).trim();
const whole = (number) => number.toLocaleString("en");
const tokenTick = (value) => compact.format(value).replace("K", "k");

function dollarTick(value, _, ticks) {
  const step = ticks.length > 1 ? Math.abs(ticks[1].value - ticks[0].value) : 1;
  const digits = Number.isInteger(step) ? 0 : Math.max(2, -Math.floor(Math.log10(step) + 1e-9));
  return value.toLocaleString("en", {
    style: "currency",
    currency: "USD",
    minimumFractionDigits: digits,
    maximumFractionDigits: digits,
  });
}

function axis(callback, more = {}) {
  return {
    type: "linear",
    border: { display: false },
    grid: { color: colour("rule"), tickLength: 0 },
    ticks: { callback, maxTicksLimit: 7, maxRotation: 0, padding: 6, includeBounds: false },
    ...more,
  };
}

function countAxis(title, more) {
  const counts = axis(whole, { title: { display: true, text: title }, ...more });
  return { ...counts, grid: { display: false }, ticks: { ...counts.ticks, precision: 0 } };
}

function write({ ctx }, text, x, y, { tone = "ink", weight = 600 } = {}) {
  ctx.save();
  ctx.font = `${weight} 12px ${Chart.defaults.font.family}`;
  ctx.fillStyle = `${colour("card")}d9`; // so that it can be read over a dense line
  ctx.fillRect(x - 2, y - 6, ctx.measureText(text).width + 4, 12);
  Object.assign(ctx, { textAlign: "left", textBaseline: "middle", fillStyle: colour(tone) });
  ctx.fillText(text, x, y);
  ctx.restore();
}

const barFigures = {
  id: "barFigures",
  afterDatasetsDraw(chart) {
    chart.data.datasets.forEach(({ bars }, number) => {
      chart.getDatasetMeta(number).data.forEach((bar, at) => {
        write(chart, bars[at].text, Math.max(bar.x, bar.base) + 6, bar.y);
      });
    });
  },
};

const limitNames = {
  id: "limitNames",
  afterDatasetsDraw(chart) {
    let taken = -Infinity;
    for (const { limit, label, data: points } of chart.data.datasets) {
      if (!limit || !points.length || points[0].y > chart.scales.y.max) continue;
      const y = chart.scales.y.getPixelForValue(points[0].y);
      taken = Math.max(y - 8, taken + 14); // close limits must not write over each other
      const text = `${label} ${tokenTick(points[0].y)}`;
      write(chart, text, chart.chartArea.left + 4, taken, { tone: limit, weight: 400 });
    }
  },
};

// Each series is a list of bars, one for each row.
function barChart(canvas, ...series) {
  const rows = series[0];
  const longest = Math.max(...series.flat().map((bar) => bar.text.length));
  canvas.parentNode.style.height = `${rows.length * (14 + 20 * series.length)}px`;
  function name(_, at) {
    const [letters, most] = [[...rows[at].label], this.chart.width < 480 ? 15 : 30];
    return letters.length > most ? `${letters.slice(0, most - 1).join("")}…` : rows[at].label;
  }
  return {
    type: "bar",
    data: {
      labels: rows.map((bar) => bar.label),
      datasets: series.map((bars) => ({
        bars,
        data: bars.map((bar) => bar.span),
        backgroundColor: bars.map((bar) => colour(bar.tone)),
        borderRadius: 3,
        borderSkipped: false,
        minBarLength: 2,
      })),
    },
    options: {
      indexAxis: "y",
      events: [], // every bar has its figure beside it
      layout: { padding: { right: 8 + 8.5 * longest } },
      scales: {
        x: { display: false, bounds: "data" },
        y: {
          border: { display: false },
          grid: { display: false },
          ticks: { callback: name, color: colour("ink"), font: { size: 13 }, autoSkip: false },
        },
      },
    },
    plugins: [barFigures],
  };
}

function contextChart(sizes) {
  const points = (pairs) => pairs.map(([x, y]) => ({ x, y }));
  const line = (label, pairs, tone, more) => ({
    label,
    data: points(pairs),
    showLine: true,
    borderColor: colour(tone),
    backgroundColor: colour(tone),
    borderWidth: pairs.length < sizes.requests ? 1.25 : 2,
    pointRadius: sizes.requests === 1 ? 3 : 0,
    ...more,
  });
  const marks = (label, { points: pairs }, tone, pointStyle, radius) => ({
    label,
    data: points(pairs),
    pointStyle,
    pointRadius: pairs.length > 60 ? radius / 2 : radius,
    pointHoverRadius: radius + 1,
    backgroundColor: colour(tone),
    borderColor: colour("card"),
    borderWidth: pairs.length > 60 ? 0 : 1,
    clip: false,
  });
  const highest = (pairs) => Math.max(1, ...pairs.map(([, y]) => y));
  const limits = Object.entries(sizes.limits)
    .sort(([, a], [, b]) => highest(b) - highest(a))
    .map(([name, pairs]) => {
      const tone = name === "window" ? "loss" : "muted";
      const borderDash = name === "window" ? [] : [4, 4];
      return line(name, pairs, tone, { limit: tone, borderDash, borderWidth: 1, stepped: true });
    });
  // A limit far above the session would flatten it; the caption still gives the window.
  const peak = highest([...sizes.recorded, ...sizes.simulated]);
  const near = Object.values(sizes.limits).flat().filter(([, y]) => y < 3 * peak);
  const callbacks = {
    title: ([item]) => item && `request ${whole(item.parsed.x)}`,
    label: (item) => `${item.dataset.label}: ${whole(item.parsed.y)} tokens`,
  };
  return {
    type: "scatter",
    data: {
      datasets: [
        marks("cache miss", sizes.cache_misses, "miss", "circle", 4),
        marks("simulated compaction", sizes.simulated_compactions, "simulated", "rectRot", 7),
        marks("recorded compaction", sizes.recorded_compactions, "recorded", "rectRot", 7),
        line("simulated", sizes.simulated, "simulated"),
        line("recorded", sizes.recorded, "recorded", {
          fill: "origin",
          backgroundColor: `${colour("recorded")}22`,
        }),
        ...limits,
      ],
    },
    options: {
      interaction: { mode: "nearest", axis: "x", intersect: false },
      plugins: { tooltip: { callbacks, filter: (item) => !item.dataset.limit } },
      scales: {
        x: countAxis("request", { min: 1, max: Math.max(sizes.requests, 2) }),
        y: axis(tokenTick, { min: 0, max: 1.1 * Math.max(peak, highest(near)) }),
      },
    },
    plugins: [limitNames],
  };
}

function curveChart(settings) {
  const dots = (wanted, tone, more) => ({
    data: settings.filter(wanted),
    backgroundColor: colour(tone),
    borderColor: colour(tone),
    pointHoverRadius: 9,
    clip: false,
    ...more,
  });
  const callbacks = { title: ([item]) => item.raw.label, label: (item) => item.raw.text };
  const onCurve = (each) => !each.overflows && (!each.current || each.recommended);
  return {
    type: "scatter",
    data: {
      datasets: [
        dots((each) => each.current, "recorded", { pointStyle: "rectRot", pointRadius: 7 }),
        dots((each) => each.recommended, "gain", { pointRadius: 8 }),
        dots(onCurve, "simulated", { showLine: true, borderWidth: 2, pointRadius: 3.5 }),
      ],
    },
    options: {
      interaction: { mode: "nearest", intersect: false },
      layout: { padding: { top: 8, right: 8 } },
      plugins: { tooltip: { callbacks, displayColors: false, filter: (_, at) => at === 0 } },
      scales: {
        x: countAxis("compactions in total", { min: 0 }),
        y: axis(dollarTick, { min: 0 }),
      },
    },
  };
}

const charts = {
  path: (canvas) => barChart(canvas, data.path),
  context: () => contextChart(data.context[picker.selectedIndex]),
  tools: (canvas) =>
    barChart(canvas, ...["best", "after"].map((which) => data.tools.map((tool) => tool[which]))),
  scenarios: (canvas) => barChart(canvas, data.scenarios),
  curve: () => curveChart(data.curve),
};

function draw(name) {
  const canvas = document.getElementById(`${name}-chart`);
  if (!canvas) return;
  Chart.getChart(canvas)?.destroy();
  new Chart(canvas, charts[name](canvas));
}

function drawAll() {
  Object.assign(Chart.defaults, { animation: false, maintainAspectRatio: false });
  Chart.defaults.color = colour("muted");
  Chart.defaults.font.family = getComputedStyle(document.body).fontFamily;
  Chart.defaults.plugins.legend.display = false;
  Object.keys(charts).forEach(draw);
}

function showSession() {
  document.querySelectorAll(".session").forEach((caption, at) => {
    caption.hidden = at !== picker.selectedIndex;
  });
  draw("context");
}

picker?.addEventListener("change", showSession);
matchMedia("screen and (prefers-color-scheme: dark)").addEventListener("change", drawAll);
drawAll();
