// Draws the figures that figures.py describes.
"use strict";

function trace({ name, style, x, y, hover, colour, symbol, size }) {
  const common = { name: chartText(name), x, y, hovertext: hover.map((text) => chartText(text.replace(/(.{1,44})(\s|$)/gs, "$1\n").trim()).replaceAll("\n", "<br>")), hoverinfo: "text" };
  if (style === "bars") return { ...common, type: "bar", width: 0.8, marker: { color: colour } };
  const mode = { points: "markers", line: "lines+markers", dashes: "lines" }[style];
  const line = { color: colour, dash: style === "dashes" ? "dash" : "solid", width: 1.5 };
  return { ...common, type: "scatter", mode, line, marker: { color: colour, symbol, size } };
}

function axis({ title, ticks, limits, percent }) {
  return {
    visible: Boolean(title || ticks),
    title: { text: title, standoff: 8 },
    showgrid: !ticks,
    ...(ticks && { tickvals: ticks.map(([position]) => position), ticktext: ticks.map(([, text]) => chartText(text)) }),
    ...(ticks && !title && { tickangle: -45 }),
    ...(limits && { range: limits }),
    ...(percent && { tickformat: ".0%" }),
  };
}

/** Scale both axes about their centres, and move them by shares of their lengths. */
function zoom(chart, factor, right = 0, up = 0) {
  const moved = ([low, high], shift) => [-1, 1].map((side) => (low + high) / 2 + (high - low) * (shift + (side * factor) / 2));
  Plotly.relayout(chart, { "xaxis.range": moved(chart.layout.xaxis.range, right), "yaxis.range": moved(chart.layout.yaxis.range, up) });
}

/** A drag moves a chart only while it is zoomed in. Otherwise a swipe over it scrolls the page. */
function panWhenZoomedIn(chart) {
  const width = () => chart.layout.xaxis.range[1] - chart.layout.xaxis.range[0];
  let whole = width();
  chart.on("plotly_relayout", () => {
    if (chart.layout.xaxis.autorange) whole = width();
    const dragmode = width() < 0.99 * whole && "pan";
    if (dragmode !== chart.layout.dragmode) Plotly.relayout(chart, { dragmode });
  });
}

function isInView(chart, { x, y }) {
  const within = (value, [low, high]) => low <= value && value <= high;
  return within(x, chart.layout.xaxis.range) && within(y, chart.layout.yaxis.range);
}

/** The arrow keys go through the marks in view, and each one's text is shown below the chart, as on hovering or tapping. */
function makeReadable(chart, series) {
  const marks = series.flatMap(({ name, x, y, hover }, curveNumber) => hover.map((text, pointNumber) => ({ name, text, x: x[pointNumber], y: y[pointNumber], curveNumber, pointNumber })));
  marks.sort((a, b) => a.x - b.x);
  const status = chart.closest("figure").querySelector("[role=status]");
  let current;
  chart.onkeydown = (event) => {
    const [right, up] = { ArrowRight: [1, 0], ArrowLeft: [-1, 0], ArrowUp: [0, 1], ArrowDown: [0, -1] }[event.key] ?? [];
    if (right === undefined) return;
    event.preventDefault();
    if (event.shiftKey && "zooms" in chart.dataset) return zoom(chart, 1, right / 4, up / 4);
    const shown = marks.filter((mark) => isInView(chart, mark) && chart.data[mark.curveNumber].visible !== "legendonly");
    current = shown.at(Math.max(shown.indexOf(current) + right - up, -1) % shown.length);
    status.textContent = current ? `${current.name}: ${current.text}` : "No marks are in view.";
    if (current) Plotly.Fx.hover(chart, [current]);
  };
  chart.onblur = () => Plotly.Fx.unhover(chart);
  chart.on("plotly_hover", ({ points: [{ curveNumber, pointNumber }] }) => {
    status.textContent = `${series[curveNumber].name}: ${series[curveNumber].hover[pointNumber]}`;
  });
}

for (const chart of document.querySelectorAll("[data-figure]")) {
  const { series, x, y } = DATA[chart.dataset.figure];
  const legend = { orientation: "h", x: 0, y: 1, yanchor: "bottom", itemsizing: "constant" };
  const fixedrange = !("zooms" in chart.dataset);
  const layout = { xaxis: { ...axis(x), fixedrange }, yaxis: { ...axis(y), fixedrange }, showlegend: true, legend, hovermode: "closest", barmode: "overlay" };
  // Each word of a sentence gets room, and a narrow screen scrolls.
  if (x.ticks && !x.title) chart.style.minWidth = `${90 + 26 * x.ticks.length}px`;
  drawChart(chart, series.map(trace), layout).then(() => {
    makeReadable(chart, series);
    if (!fixedrange) panWhenZoomedIn(chart);
  });
  for (const button of chart.closest("figure").querySelectorAll("[data-factor]")) {
    const whole = { "xaxis.autorange": true, "yaxis.autorange": true };
    button.onclick = () => (+button.dataset.factor ? zoom(chart, +button.dataset.factor) : Plotly.relayout(chart, whole));
  }
}
