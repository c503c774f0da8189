// The section on what has changed.
"use strict";

/** The verdict on complaints in all reviews or in one group. There is none for several groups at once. */
function complaintTrend(scope) {
  if (!isNarrowed(scope)) return DATA.trend;
  const comparison = DATA.comparisons.find(({ name }) => `in ${name}` in scope);
  if (!comparison || Object.keys(scope).length > 1) return null;
  return comparison.groups.find(({ name }) => name === scope[`in ${comparison.name}`])?.trend;
}

function drawTrends(scope) {
  const isGroup = isNarrowed(scope);
  const part = (title, trend, goodDirection, draw) => {
    const verdict = trend && el("p", { className: "verdict" }, trend.isClear && trendBadge(trend, goodDirection), ` ${trend.text}.`);
    return el("div", { className: "stack" }, el("h3", {}, title), verdict, draw(trend));
  };
  const charts = [
    part("Reviews with a complaint", complaintTrend(scope), -1, (trend) => shareChart({ ...scope, stance: "complaints" }, trend, "bad")),
    DATA.rating && part(ratingTitle(), isGroup ? null : DATA.rating.trend, DATA.rating.direction, (trend) => ratingChart(scope, trend)),
  ].filter(Boolean);
  const changes = isGroup ? note("Changes in ratings and in reasons are tested on all reviews together, not within a group.") : changedReasons();
  byId("trends").hidden = false;
  fill(byId("trends"), heading("Over time", scope), el("div", { className: charts.length > 1 ? "columns charts" : "charts" }, charts), changes);
}

function changedReasons() {
  const others = DATA.reasons.filter(({ name, trend }) => trend.isClear && !DATA.rising.includes(name));
  const changed = [...DATA.rising.map((name) => REASONS.get(name)), ...others];
  if (!changed.length) return DATA.reasons.length > 0 && note("No problem, request or praise has clearly risen or fallen.");
  const columns = [
    { title: "What has clearly changed", cell: ({ name, kind }) => [nameLink({ reason: name }), " ", small(kind)] },
    { title: "Trend", isText: true, cell: (reason) => [trendBadge(reason.trend, goodDirectionOf(reason)), ` ${reason.trend.text}`] },
  ];
  return expandable(changed, 8, (shown) => table(columns, shown));
}
