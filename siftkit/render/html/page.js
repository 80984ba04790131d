// Draws the context charts. Their figures and words come ready from Python.
"use strict";

const data = JSON.parse(document.getElementById("chart-data").textContent);
const compact = new Intl.NumberFormat("en", { notation: "compact", maximumSignificantDigits: 3 });
const LINE_HEIGHT = 13;

const colour = (name) => getComputedStyle(document.body).getPropertyValue(`--${name}`).trim();
const whole = (number) => number.toLocaleString("en");
const overlap = (a, b) =>
  a.x < b.x + b.width && b.x < a.x + a.width && Math.abs(a.y - b.y) < LINE_HEIGHT;

function axis(callback, more) {
  return {
    type: "linear",
    border: { display: false },
    grid: { color: colour("rule"), tickLength: 0 },
    ticks: {
      callback,
      precision: 0,
      maxTicksLimit: 6,
      maxRotation: 0,
      padding: 6,
      includeBounds: false,
    },
    ...more,
  };
}

// Each label takes the nearest free place. One that finds none is left to the caption.
function labels({ marks, limits }) {
  function afterDatasetsDraw(chart) {
    const { ctx, chartArea: area, scales } = chart;
    const at = (x, y) => [scales.x.getPixelForValue(x), scales.y.getPixelForValue(y)];
    const named = marks.filter((mark) => mark.text);
    const taken = named.map(({ x, y }) => at(x, y)).map(([x, y]) => ({ x: x - 5, y, width: 10 }));
    chart.labels = [];
    function place(text, tone, places, from) {
      const width = ctx.measureText(text).width + 4;
      const box = places(width)
        .map(([x, y]) => ({ x: Math.max(area.left, Math.min(x, area.right - width)), y, width }))
        .filter(({ y }) => y > LINE_HEIGHT / 2 && y < area.bottom - LINE_HEIGHT / 2)
        .find((each) => !taken.some((other) => overlap(each, other)));
      if (!box) return;
      taken.push(box);
      chart.labels.push({ text, ...box });
      if (from) {
        ctx.strokeStyle = colour(tone);
        ctx.beginPath();
        ctx.moveTo(...from);
        ctx.lineTo(from[0], box.y - 6 * Math.sign(box.y - from[1]));
        ctx.stroke();
      }
      ctx.fillStyle = `${colour("card")}e6`; // so that it can be read over a line
      ctx.fillRect(box.x, box.y - 6, width, 12);
      ctx.fillStyle = colour(tone);
      ctx.fillText(text, box.x + 2, box.y);
    }
    ctx.save();
    Object.assign(ctx, { textAlign: "left", textBaseline: "middle", lineWidth: 1 });
    ctx.font = `600 11px ${Chart.defaults.font.family}`;
    for (const mark of named) {
      const [x, y] = at(mark.x, mark.y);
      const places = (width) =>
        [-1, 1, -2, 2, -3, 3].flatMap((lines) =>
          [width / 2, width - 4, 4].map((left) => [x - left, y + lines * (LINE_HEIGHT + 2)]),
        );
      place(mark.text, mark.tone === "recorded" ? "muted" : mark.tone, places, [x, y]);
    }
    ctx.font = `11px ${Chart.defaults.font.family}`;
    for (const { text, points } of limits) {
      const [, y] = at(...points[0]);
      place(text, "muted", () => [-7, 7].map((down) => [area.left, y + down]));
    }
    ctx.restore();
  }
  return { id: "labels", afterDatasetsDraw };
}

function contextChart(sizes) {
  const line = (label, pairs, tone, more) => ({
    data: pairs.map(([x, y]) => ({ x, y, detail: label && `${label}: ${whole(y)} tokens` })),
    showLine: true,
    borderColor: colour(tone),
    backgroundColor: colour(tone),
    borderWidth: pairs.length < sizes.requests ? 1.25 : 2,
    pointRadius: 0,
    ...more,
  });
  const isCrowded = sizes.marks.length > 40;
  const marks = (tone, pointStyle, radius) => ({
    data: sizes.marks.filter((mark) => mark.tone === tone),
    pointStyle,
    pointRadius: isCrowded ? radius / 2 : radius,
    pointHoverRadius: radius + 1,
    backgroundColor: colour(tone),
    borderColor: colour("card"),
    borderWidth: isCrowded ? 0 : 1,
    clip: false,
  });
  const limit = ({ name, points }) =>
    line("", points, name === "window" ? "loss" : "muted", {
      borderDash: name === "window" ? [] : [4, 4],
      borderWidth: 1,
      stepped: true,
      pointHoverRadius: 0,
    });
  const callbacks = {
    title: ([item]) => item && `request ${whole(item.parsed.x)}`,
    label: (item) => item.raw.detail,
  };
  return {
    type: "scatter",
    data: {
      datasets: [
        marks("miss", "circle", 4),
        marks("simulated", "rectRot", 6),
        marks("recorded", "rectRot", 6),
        line("simulated", sizes.simulated, "simulated"),
        line("recorded", sizes.recorded, "recorded", {
          fill: "origin",
          backgroundColor: `${colour("recorded")}22`,
        }),
        ...sizes.limits.map(limit),
      ],
    },
    options: {
      animation: false,
      maintainAspectRatio: false,
      devicePixelRatio: Math.max(2, devicePixelRatio), // sharp on paper too
      layout: { padding: { right: 6 } },
      interaction: { mode: "nearest", axis: "x", intersect: false },
      plugins: {
        legend: { display: false },
        tooltip: { callbacks, filter: (item) => item.raw.detail },
      },
      scales: {
        x: axis(whole, { min: 1, max: sizes.requests, grid: { display: false, tickLength: 0 } }),
        y: axis((value) => compact.format(value).replace("K", "k"), { min: 0, max: sizes.top }),
      },
    },
    plugins: [labels(sizes)],
  };
}

function drawAll() {
  Chart.defaults.color = colour("muted");
  Chart.defaults.font.family = getComputedStyle(document.body).fontFamily;
  for (const canvas of document.querySelectorAll("canvas")) {
    Chart.getChart(canvas)?.destroy();
    new Chart(canvas, contextChart(data[canvas.dataset.number]));
  }
}

// A canvas keeps the colours that it was drawn in, and paper is light.
function drawForPaper(isPaper) {
  document.documentElement.classList.toggle("paper", isPaper);
  drawAll();
}

addEventListener("beforeprint", () => drawForPaper(true));
addEventListener("afterprint", () => drawForPaper(false));
matchMedia("(prefers-color-scheme: dark)").addEventListener("change", drawAll);
drawAll();
