// Draws the figures that figures.py describes.
"use strict";

function trace({ name, style, x, y, hover, colour, symbol, size }) {
  const common = { name: chartText(name), x, y, hovertext: hover.map(chartText), hoverinfo: "text" };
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
    ...(ticks && { tickvals: ticks.map(([at]) => at), ticktext: ticks.map(([, text]) => chartText(text)) }),
    ...(ticks && !title && { tickangle: -45 }),
    ...(limits && { range: limits }),
    ...(percent && { tickformat: ".0%" }),
  };
}

for (const element of document.querySelectorAll("[data-figure]")) {
  const { series, x, y } = DATA[element.dataset.figure];
  const legend = { orientation: "h", x: 0, y: 1, yanchor: "bottom", itemsizing: "constant" };
  const layout = { xaxis: axis(x), yaxis: axis(y), showlegend: true, legend, hovermode: "closest", barmode: "overlay" };
  drawChart(element, series.map(trace), layout);
}
