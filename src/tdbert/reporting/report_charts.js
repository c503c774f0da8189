// The report's two charts.
"use strict";

/** Say in words whether criticism has grown. */
function trendSentence(row) {
  const { names, split, period } = DATA.timeline;
  if (names.length < 2) return el("p", {}, `All dates are in one ${period}, so there is no trend to tell.`);
  const [before, recent, trend] = (row && DATA.scopes[row.group].changes?.[row.target]) ?? [];
  if (trend?.startsWith("too")) return el("p", {}, "Too few recent reviews to tell whether it has changed.");
  if (trend) return el("p", {}, change({ trend }) ?? el("b", {}, capital(trend)), ` lately: ${percent(recent)} of recent reviews complain of it, against ${percent(before)} just before.`);
  if (!row?.trend || row.target < ALL) return el("p", {}, `Too few reviews to tell: it takes ${DATA.minReviews} before ${names[split]} and as many since.`);
  const shares = `${percent(row.before)} of reviews had some criticism before ${names[split]}, and ${percent(row.after)} since.`;
  return el("p", {}, change(row) ?? el("b", {}, "No clear change"), ": ", shares);
}

/** Fill `parent`, which must be on the page, with the share of critical reviews over time. */
function drawTrend(parent, row, points = []) {
  const { starts, names, split, period, undated } = DATA.timeline;
  parent.replaceChildren(trendSentence(row));
  if (points.length < 2) return;
  const chart = el("div", { className: "chart", role: "img", ariaLabel: "A line chart of the figures in the table below" });
  const columns = [
    { title: capital(period), cell: ([at]) => capital(names[at]) },
    { title: "Reviews", cell: ([, , total]) => number(total) },
    { title: "With criticism", cell: ([, hits, total]) => share(hits, total) },
  ];
  const which = row?.target < ALL ? "that complain of it, out of all" : "with any criticism, out of those with an opinion";
  const caption = `Reviews ${which}, by ${period}, with a 95% interval.`;
  const summary = el("summary", { className: "note" }, "Show as a table");
  const without = undated > 0 && ` The file has ${plural(undated, "review")} with no date.`;
  parent.append(chart, note(caption, without), el("details", {}, summary, table("", columns, points)));

  const x = points.map(([at]) => starts[at]);
  const edge = (side) => ({ x, y: points.map(([, hits, total]) => wilson(hits, total)[side]), mode: "lines", line: { width: 0 }, hoverinfo: "skip" });
  const line = {
    x,
    y: points.map(([, hits, total]) => hits / total),
    text: points.map(([at, hits, total]) => `${capital(names[at])}<br>${number(hits)} of ${plural(total, "review")}: ${percent(hits / total)} (${interval(hits, total)})`),
    hoverinfo: "text",
    mode: "lines+markers",
    cliponaxis: false,
    line: { color: cssColour("orange-ink"), width: 2 },
  };
  const divider = { type: "line", x0: starts[split], x1: starts[split], yref: "paper", y0: 0, y1: 1, line: { color: cssColour("soft"), width: 1, dash: "dot" } };
  drawChart(chart, [edge(0), { ...edge(1), fill: "tonexty", fillcolor: `${cssColour("orange")}40` }, line], {
    hovermode: "closest",
    shapes: row?.trend && row.target >= ALL && starts[split] >= x[0] ? [divider] : [],
    xaxis: { type: "date", showgrid: false, ...(points.length < 7 && { tickvals: x, ticktext: points.map(([at]) => names[at]) }) },
    yaxis: { tickformat: ".0%", rangemode: "tozero", nticks: 6 },
  });
}

/** Plot how often each target is mentioned against how well it is liked. */
async function drawMap(chart, rows, choose) {
  rows = [...rows].sort((a, b) => b.reviews - a.reviews).slice(0, chart.clientWidth < 500 ? 15 : 30);
  const names = rows.map((row) => DATA.targets[row.target].name);
  const net = rows.map((row) => (row.praise - row.criticism) / row.reviews);
  const logs = rows.map((row) => Math.log10(row.reviews));
  const [least, most] = [Math.min(...logs, 9), Math.max(...logs, 0)];
  const padding = Math.max(most - least, 0.5) * (50 / chart.clientWidth);
  const range = [least - padding, most + 1.5 * padding];

  // Reviews are often nearly all praise, which would leave half of a fixed scale empty.
  const heights = [Math.min(...net, 0) - 0.12, Math.max(...net, 0) + 0.12];
  const scale = (chart.clientHeight - 70) / (heights[1] - heights[0]);

  // Name a point only where its name will not cover another, or a point. Hovering names the rest.
  const spots = rows.map((_, i) => ({ x: ((logs[i] - range[0]) / (range[1] - range[0])) * (chart.clientWidth - 90), y: net[i] * scale, half: 5 }));
  const taken = [...spots];
  const labels = names.map((name, i) => {
    const text = [...name].length > 18 ? `${[...name].slice(0, 17).join("")}…` : name;
    for (const [position, up] of [["top center", 14], ["bottom center", -14]]) {
      const box = { x: spots[i].x, y: spots[i].y + up, half: 3.6 * text.length + 2 };
      if (box.x < box.half || taken.some((other) => Math.abs(other.x - box.x) < other.half + box.half && Math.abs(other.y - box.y) < 13)) continue;
      taken.push(box);
      return [chartText(text), position];
    }
    return ["", "top center"];
  });
  const pick = (liked, even, disliked) => net.map((value) => (value > 0 ? liked : value < 0 ? disliked : even));
  const points = {
    x: rows.map((row) => row.reviews),
    y: net,
    mode: "markers+text",
    text: labels.map(([text]) => text),
    textposition: labels.map(([, position]) => position),
    textfont: { color: cssColour("ink") },
    hovertext: rows.map((row, i) => `<b>${chartText(names[i])}</b><br>${plural(row.reviews, "review")}: ${number(row.praise)} praise, ${number(row.criticism)} criticism`),
    hoverinfo: "text",
    cliponaxis: false,
    marker: { size: 11, symbol: pick("triangle-up", "circle", "triangle-down"), color: pick(...["blue", "soft", "orange"].map(cssColour)) },
  };
  const tickvals = [0, 1, 2, 3, 4, 5, 6].flatMap((power) => [1, 2, 5].map((digit) => digit * 10 ** power));
  await drawChart(chart, [points], {
    xaxis: { type: "log", range, tickvals, tickformat: "~s", title: { text: "Reviews with an opinion on it (log scale)" } },
    yaxis: { range: heights, tickformat: ".0%", zeroline: true, zerolinecolor: cssColour("soft"), title: { text: "Praise minus criticism", standoff: 10 } },
  });
  chart.removeAllListeners("plotly_click");
  chart.on("plotly_click", (event) => choose(rows[event.points[0].pointIndex].target));
}
