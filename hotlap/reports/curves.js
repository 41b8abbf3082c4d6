"use strict";
// Draws each .curves element from its data-chart, which page.py makes.
const compact = new Intl.NumberFormat("en", { notation: "compact", maximumSignificantDigits: 3 });
const exact = new Intl.NumberFormat("en", { maximumSignificantDigits: 5 });
const percent = new Intl.NumberFormat("en", { style: "percent" });
const axis = (format) => ({
  stroke: "#8b95a7",
  grid: { stroke: "#8b95a730", width: 1 },
  ticks: { show: false },
  values: (_, marks) => marks.map((mark) => format.format(mark)),
});

function nearestValue(plot, series, index) {
  const values = plot.data[series];
  for (let away = 0; index !== null && away < values.length; away++) {
    for (const at of [index - away, index + away]) if (values[at] != null) return at;
  }
  return index;
}

for (const holder of document.querySelectorAll(".curves")) {
  const { series, steps, share } = JSON.parse(holder.dataset.chart);
  const shown = (format) => (_, value) => (value == null ? "-" : format.format(value));
  const size = () => ({ width: holder.clientWidth, height: 180 });
  const plot = new uPlot({
    ...size(),
    scales: { x: { time: false, range: [0, steps] }, y: share ? { range: [-0.03, 1.03] } : {} },
    axes: [{ ...axis(compact), size: 26 }, { ...axis(share ? percent : exact), size: 58 }],
    cursor: { dataIdx: nearestValue, drag: { x: false }, y: false },
    series: [
      { label: "Step", value: (_, step) => (step == null ? "-" : Math.round(step).toLocaleString("en")) },
      ...series.map(({ label, colour, style, values }) => ({
        label,
        stroke: colour,
        width: 1.5,
        spanGaps: true,
        dash: style === "dashes" ? [5, 5] : undefined,
        ...(style === "dots" && { paths: () => null }),
        points: { show: style === "dots" || (style === "line" && values.length < 20), fill: colour },
        value: shown(share ? percent : exact),
      })),
    ],
  }, uPlot.join(series.map((each) => [each.steps, each.values])), holder);
  new ResizeObserver(() => plot.setSize(size())).observe(holder);
}
