// The report's figures, and the small pieces that show them.
"use strict";

const ALL = -1; // As a target, whole reviews. As a group, all groups.
const VERDICTS = ["neutral", "praise", "criticism", "mixed"]; // In the order of the data.
const SHOWN_VERDICTS = ["praise", "neutral", "mixed", "criticism"];
const GROUP_NAMES = new Map(DATA.groups);

/** For each group, a map from each target to its figures. */
const COUNTS = new Map(
  Object.entries(DATA.counts).map(([group, rows]) => [+group, new Map(rows.map((row) => [row[0], figures(+group, row)]))]),
);

function figures(group, [target, neutral, praise, criticism, mixed, ...halves]) {
  const reviews = neutral + praise + criticism + mixed;
  const [before, after, trend] = [halves[0] / halves[1], halves[2] / halves[3], halves[4]];
  return { group, target, neutral, praise, criticism, mixed, reviews, before, after, trend };
}

function wilson(hits, total) {
  const z = 1.959964;
  const centre = (hits + z ** 2 / 2) / (total + z ** 2);
  const margin = (z * Math.sqrt((hits * (total - hits)) / total + z ** 2 / 4)) / (total + z ** 2);
  return [Math.max(centre - margin, 0), Math.min(centre + margin, 1)];
}

const number = new Intl.NumberFormat("en").format;
const plural = (count, noun) => `${number(count)} ${noun}${count === 1 ? "" : "s"}`;
const percent = (share) => `${Math.round(100 * share)}%`;
const interval = (hits, total) => wilson(hits, total).map(percent).join("–").replace("%", "");
const capital = (word) => word[0].toUpperCase() + word.slice(1);
const note = (...children) => el("p", { className: "note" }, ...children);
const sign = () => el("span", { className: "sign" });
const link = (text, onclick) => el("button", { className: "link", dir: "auto", onclick }, text);
const share = (hits, total) => [percent(hits / total), " ", el("small", {}, interval(hits, total))];

/** A share as a bar, with its interval as a whisker. */
function meter(hits, total) {
  const [low, high] = wilson(hits, total);
  const bar = el("span", { style: `width:${(100 * hits) / total}%` });
  return el("div", { className: "meter" }, bar, el("i", { style: `left:${100 * low}%;width:${100 * (high - low)}%` }));
}

/** All four verdicts in one bar. */
function split(row) {
  const ariaLabel = SHOWN_VERDICTS.map((verdict) => `${number(row[verdict])} ${verdict}`).join(", ");
  const parts = SHOWN_VERDICTS.map((verdict) => row[verdict] && el("span", { className: verdict, style: `flex:${row[verdict]}` }));
  return el("div", { className: "split", role: "img", ariaLabel, title: ariaLabel }, parts);
}

function legend(describe = capital) {
  const keys = SHOWN_VERDICTS.map((verdict) => el("span", { className: verdict }, el("i"), describe(verdict)));
  return el("p", { className: "legend" }, keys);
}

function change(row) {
  const tone = { worse: "criticism", better: "praise" }[row.trend];
  return tone && el("span", { className: `change ${tone}` }, capital(row.trend));
}

/** A table whose columns are each `{ title, cell, wide, ariaSort }`. A phone hides the wide ones. */
function table(className, columns, rows) {
  const style = (column) => (column.wide ? "wide" : "");
  const head = (column) => el("th", { scope: "col", className: style(column), ariaSort: column.ariaSort }, column.title);
  const cells = (row) => columns.map((column, index) => el(index ? "td" : "th", { className: style(column) }, column.cell(row)));
  const body = el("tbody", {}, rows.map((row) => el("tr", {}, cells(row))));
  return el("table", { className }, el("thead", {}, el("tr", {}, columns.map(head))), body);
}

/** Fill `parent` with the first few items, and a button for more. */
function paged(parent, items, draw, first, limit = first) {
  const more = () => {
    paged(parent, items, draw, first, limit + 5 * first);
    const next = parent.querySelectorAll("tbody tr, figure")[limit];
    Object.assign(next, { tabIndex: -1 }).focus();
  };
  const button = el("button", { className: "button", onclick: more }, `Show more (${number(items.length - limit)} left)`);
  parent.replaceChildren(...draw(items.slice(0, limit)), ...(items.length > limit ? [button] : []));
  return parent;
}

/** A table of targets or groups. Choosing a heading sorts by the figure shown, and again reverses that. */
function countsTable(parent, title, rows, name, first) {
  const [, minus, order] = /^(-?)(reviews|praise|criticism)$/.exec(view().get(parent.id)) ?? ["", "", "reviews"];
  const key = (row) => (minus ? -1 : 1) * (order === "reviews" ? row.reviews : row[order] / row.reviews);
  const sortable = (by, cell, wide) => {
    const sort = () => {
      go({ [parent.id]: by === order && !minus ? `-${by}` : by }, true);
      byId(parent.id).querySelector("[aria-sort] button").focus();
    };
    return { title: link(capital(by), sort), ariaSort: by === order ? (minus ? "ascending" : "descending") : null, cell, wide };
  };
  const columns = [
    { title, cell: name },
    sortable("reviews", (row) => number(row.reviews)),
    { title: "", cell: split },
    sortable("praise", (row) => share(row.praise, row.reviews), true),
    sortable("criticism", (row) => share(row.criticism, row.reviews)),
    ...(DATA.timeline && rows[0]?.target >= ALL ? [{ title: "Trend", cell: (row) => change(row) ?? el("span", { className: "note" }, row.trend ? "No clear change" : "Too few"), wide: true }] : []),
  ];
  const sorted = [...rows].sort((a, b) => key(b) - key(a) || b.reviews - a.reviews);
  return paged(parent, sorted, (shown) => (shown.length ? [legend(), table("counts", columns, shown)] : []), first);
}
