// Writes a chart's labels where they cover no line, no mark and no other label.
"use strict";

const LABEL_HEIGHT = 14;
const MARK_RADIUS = 6;
const MOST_ASIDE = 16; // further, the line to a label would look like data
const STEP = 4; // pixels between the places that are tried

const steps = (from, to) =>
  Array.from({ length: Math.floor((to - from) / STEP) + 1 }, (_, count) => from + count * STEP);
const clamp = (value, least, most) => Math.max(least, Math.min(value, most));

// A box has its left edge at x and its middle at y.
const overlap = (a, b) =>
  a.x < b.x + b.width && b.x < a.x + a.width && Math.abs(a.y - b.y) < LABEL_HEIGHT;

function crosses([from, to], box) {
  const left = Math.max(Math.min(from.x, to.x), box.x - 1);
  const right = Math.min(Math.max(from.x, to.x), box.x + box.width + 1);
  if (left > right) return false;
  const heightAt = (x) => from.y + ((to.y - from.y) * (x - from.x)) / (to.x - from.x);
  const ends = from.x === to.x ? [from.y, to.y] : [heightAt(left), heightAt(right)];
  const reach = LABEL_HEIGHT / 2 + 1;
  return Math.min(...ends) < box.y + reach && Math.max(...ends) > box.y - reach;
}

function segmentsOf(chart) {
  return chart.data.datasets.flatMap((set, number) => {
    const points = set.showLine ? chart.getDatasetMeta(number).data : [];
    return points.slice(1).flatMap((to, at) => {
      const corner = set.stepped ? { x: to.x, y: points[at].y } : points[at];
      return [[points[at], corner], [corner, to]];
    });
  });
}

// Each label takes the nearest free place. One that finds none is left to the text below the chart.
function placeLabels(chart, { marks, limits = [] }) {
  const { ctx, chartArea: area, scales } = chart;
  const pixel = (x, y) => ({ x: scales.x.getPixelForValue(x), y: scales.y.getPixelForValue(y) });
  const segments = segmentsOf(chart);
  const taken = marks
    .map((mark) => pixel(mark.x, mark.y))
    .map(({ x, y }) => ({ x: x - MARK_RADIUS, y, width: 2 * MARK_RADIUS }));
  const placed = [];
  const isFree = (box) =>
    !taken.some((other) => overlap(box, other)) &&
    !segments.some((each) => crosses(each, box)) &&
    !(box.leader && placed.some((other) => crosses(box.leader, other)));

  function place(text, tone, weight, heights, withDistance) {
    ctx.font = `${weight} 11px ${Chart.defaults.font.family}`;
    const width = ctx.measureText(text).width + 4;
    const boxes = steps(area.left, area.right - width).flatMap((x) =>
      heights.map((y) => withDistance({ x, y, width })),
    );
    const box = boxes
      .filter(({ leader }) => !leader || Math.abs(leader[0].x - leader[1].x) <= MOST_ASIDE)
      .sort((a, b) => a.distance - b.distance)
      .find(isFree);
    if (!box) return;
    taken.push(box);
    placed.push({ text, tone, font: ctx.font, ...box });
    if (box.leader) segments.push(box.leader);
  }

  const everywhere = steps(LABEL_HEIGHT / 2, area.bottom - LABEL_HEIGHT / 2);
  for (const mark of marks.filter((each) => each.text)) {
    const from = pixel(mark.x, mark.y);
    place(mark.text, mark.tone === "recorded" ? "muted" : mark.tone, 600, everywhere, (box) => {
      const to = {
        x: clamp(from.x, box.x, box.x + box.width),
        y: clamp(from.y, box.y - LABEL_HEIGHT / 2, box.y + LABEL_HEIGHT / 2),
      };
      return { ...box, leader: [from, to], distance: Math.hypot(to.x - from.x, to.y - from.y) };
    });
  }
  for (const { text, points } of limits) {
    const { y } = pixel(...points[0]);
    const beside = [y - 9, y + 9].filter((each) => each > LABEL_HEIGHT / 2 && each < area.bottom);
    place(text, "muted", 400, beside, (box) => ({ ...box, distance: box.x }));
  }
  return placed;
}

function labelPlugin(content, colour) {
  return {
    id: "labels",
    afterUpdate(chart) {
      chart.ctx.save();
      chart.labels = placeLabels(chart, content);
      chart.ctx.restore();
    },
    // Before the data, so that the line which leads to a mark passes under everything.
    beforeDatasetsDraw({ ctx, labels }) {
      ctx.save();
      Object.assign(ctx, { textAlign: "left", textBaseline: "middle", lineWidth: 0.75 });
      for (const { text, tone, font, x, y, leader } of labels) {
        Object.assign(ctx, { font, fillStyle: colour(tone), strokeStyle: colour(tone) });
        ctx.fillText(text, x + 2, y);
        ctx.beginPath();
        leader?.forEach((end) => ctx.lineTo(end.x, end.y));
        ctx.stroke();
      }
      ctx.restore();
    },
  };
}
