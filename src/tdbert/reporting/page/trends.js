// The section on what has changed.
"use strict";

function drawTrends(scope) {
  const isGroup = isNarrowed(scope);
  const part = (title, trend, goodWay, draw) => {
    const verdict = !isGroup && trend && el("p", { className: "verdict" }, trend.isClear && trendBadge(trend, goodWay), ` ${trend.text}.`);
    return el("div", { className: "stack" }, el("h3", {}, title), verdict, draw(isGroup ? null : trend));
  };
  const charts = [
    part("Reviews with a complaint", DATA.trend, -1, (trend) => shareChart({ ...scope, stance: "complaints" }, trend, "bad")),
    DATA.rating && part(ratingTitle(), DATA.rating.trend, DATA.rating.direction, (trend) => ratingChart(scope, trend)),
  ].filter(Boolean);
  const changes = isGroup ? note("Changes are tested on all reviews together, not within a group.") : changedReasons();
  byId("trends").hidden = false;
  fill(byId("trends"), heading("Over time", scope), el("div", { className: charts.length > 1 ? "columns charts" : "charts" }, charts), changes);
}

function changedReasons() {
  const others = DATA.reasons.filter(({ name, trend }) => trend.isClear && !DATA.rising.includes(name));
  const changed = [...DATA.rising.map((name) => REASONS.get(name)), ...others];
  if (!changed.length) return DATA.reasons.length > 0 && note("No problem, request or praise has clearly risen or fallen.");
  const columns = [
    { title: "What has clearly changed", cell: ({ name, kind }) => [nameLink({ reason: name }), " ", small(kind)] },
    { title: "Trend", isText: true, cell: (reason) => [trendBadge(reason.trend, goodWayOf(reason)), ` ${reason.trend.text}`] },
  ];
  return expandable(changed, 8, (shown) => table(columns, shown));
}
