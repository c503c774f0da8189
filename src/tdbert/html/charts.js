// Plotly charts in the page's style.
"use strict";

const cssColour = (name) => getComputedStyle(document.documentElement).getPropertyValue(`--${name}`).trim();

/** Escape a user's text, since Plotly interprets HTML tags in labels and hover text. */
const chartText = (text) => text.replaceAll("&", "&amp;").replaceAll("<", "&lt;").replaceAll(">", "&gt;");

const chartLibrary = new Promise((resolve) => addEventListener("DOMContentLoaded", resolve));

/** Draw Plotly traces of any kind in an element, once the library has loaded. `aria-busy` is set until then. */
async function drawChart(element, traces, layout) {
  element.ariaBusy = "true";
  await chartLibrary;
  const axis = { gridcolor: cssColour("line"), zeroline: false, fixedrange: true, automargin: true, ticklabelstandoff: 6 };
  const font = { family: getComputedStyle(document.body).fontFamily, size: 12, color: cssColour("soft") };
  const look = {
    font,
    margin: { t: 12, r: 12, b: 24, l: 24 },
    showlegend: false,
    dragmode: false,
    hoverlabel: { bgcolor: cssColour("ink"), bordercolor: cssColour("ink"), font: { ...font, color: "#fff" } },
    ...layout,
    xaxis: { ...axis, ...layout.xaxis },
    yaxis: { ...axis, ...layout.yaxis },
  };
  await Plotly.newPlot(element, traces, look, { displayModeBar: false, responsive: true });
  element.ariaBusy = null;
}
