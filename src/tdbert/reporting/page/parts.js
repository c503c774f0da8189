// The small parts that all sections share: figures in words, counts that open their reviews, tables and long lists.
"use strict";

const number = (count) => count.toLocaleString("en");
const plural = (count, noun) => `${number(count)} ${noun}${count === 1 ? "" : "s"}`;
const capitalised = (text) => text[0].toUpperCase() + text.slice(1);
const note = (...children) => el("p", { className: "note" }, ...children);
const small = (...children) => el("small", {}, ...children);
/** A user's words, which may run from right to left. */
const named = (name) => el("bdi", {}, name);
const button = (label, onclick) => el("button", { type: "button", className: "link", onclick }, label);
const joined = (parts, separator) => parts.filter(Boolean).flatMap((part, at) => (at ? [separator, part].flat() : part));
const fill = (element, ...children) => element.replaceChildren(...children.flat().filter(Boolean));

/** The same rule as `phrases.percent`. */
function percent(share) {
  if (share > 0 && share < 0.0005) return "<0.1%";
  return `${(100 * share + 1e-7).toFixed(share > 0 && share < 0.0095 ? 1 : 0)}%`;
}

const ratingInWords = (mean) => (DATA.rating.isShare ? percent(mean) : mean.toFixed(2));
const ratingTitle = () => (DATA.rating.isShare ? `Yes to “${DATA.rating.column}”` : "Average rating");

function dayInWords(day) {
  const [year, month, date] = day.split("-").map(Number);
  return `${date} ${"Jan Feb Mar Apr May Jun Jul Aug Sep Oct Nov Dec".split(" ")[month - 1]} ${year}`;
}

const periodName = (period) => DATA.timeline?.names[REVIEWS.period.codeOf.get(period)] ?? period;

/** Name a selection's groups, period and search, as in "bank: Chase, Mar 2024". */
function scopeInWords(selection) {
  const groups = [...REVIEWS.groups.keys()].flatMap((column) => [
    `in ${column}` in selection && `${column}: ${selection[`in ${column}`]}`,
    `not ${column}` in selection && `${column}: all but ${selection[`not ${column}`]}`,
  ]);
  return [...groups, selection.period && periodName(selection.period), selection.words && `with “${selection.words}”`].filter(Boolean).join(", ");
}

const isNarrowed = (selection) => scopeInWords(selection) !== "";

function reviewsLink(selection, ...children) {
  const onclick = (event) => {
    if (event.ctrlKey || event.metaKey || event.shiftKey) return;
    event.preventDefault();
    go(viewOpening(selection));
  };
  return el("a", { href: addressOf(viewOpening(selection)), onclick }, ...children);
}

const nameLink = (selection) => Object.assign(reviewsLink(selection, named(selection[subjectOf(selection)])), { className: "name" });

/** A number of reviews, which opens them. */
function countLink(selection, count = countOf(selection)) {
  if (!count) return el("span", { className: "none" }, "0");
  const about = [selection[subjectOf(selection)], STANCES.get(selection.stance)?.label, scopeInWords(selection)];
  const ariaLabel = [plural(count, "review"), ...about].filter(Boolean).join(", ");
  return Object.assign(reviewsLink(selection, number(count)), { className: "count", ariaLabel });
}

/** A count with its base and its share, as in "24 of 200 12%". */
function shareOf(selection, count = countOf(selection), base = countOf(baseOf(selection))) {
  const share = el("span", { className: "percent" }, base ? percent(count / base) : "–");
  return el("span", { className: "share" }, countLink(selection, count), small(` of ${number(base)} `), share);
}

function bar(fraction) {
  return el("span", { className: "bar", ariaHidden: "true" }, el("span", { style: `width: ${100 * (fraction || 0)}%` }));
}

function effectInWords(effect) {
  if (!effect) return small("Too few to tell");
  return el("span", { className: effect.isClear ? "effect" : "effect unclear" }, el("b", {}, effect.value), " ", small(effect.interval));
}

/** The verdict on a trend in a word. `goodDirection` is 1 if a rise is good news, -1 if it is bad, and 0 if it is neither. */
function trendBadge(trend, goodDirection) {
  if (!trend.isClear) return el("small", { title: trend.text }, capitalised(trend.direction));
  const isRising = trend.direction === "rising";
  const tone = { 1: "good", 0: "", "-1": "bad" }[isRising ? goodDirection : -goodDirection];
  const arrow = el("span", { ariaHidden: "true" }, isRising ? "↑ " : "↓ ");
  return el("span", { className: `badge ${tone}`, title: trend.text }, arrow, trend.isNew ? "New" : capitalised(trend.direction));
}

function datedTrend(trend, goodDirection) {
  const when = trend.isClear && small(trend.when, trend.mix && ` (mix of ${trend.mix} changed)`);
  return el("span", { className: "trend" }, trendBadge(trend, goodDirection), " ", when);
}

const goodDirectionOf = (reason) => (reason.kind === "praise" ? 1 : -1);
const toneOf = (reason) => ({ problem: "bad", request: "wish", praise: "good" })[reason.kind];

/** Build a table from columns with a `title` and a `cell`. On a phone, each row of a wide one becomes a block. */
function table(columns, rows) {
  const shown = columns.filter(Boolean);
  const cell = (row, { title, cell, isText }, at) => {
    const element = el(at ? "td" : "th", { className: isText ? "text" : "", scope: "row" }, cell(row));
    element.dataset.title = title;
    return element;
  };
  const titles = shown.map(({ title, isText }) => el("th", { scope: "col", className: isText ? "text" : "" }, title));
  const body = rows.map((row) => el("tr", {}, shown.map((column, at) => cell(row, column, at))));
  return el("table", { className: shown.length > 3 || shown[0].isLong ? "many" : "" }, el("thead", {}, el("tr", {}, titles)), el("tbody", {}, body));
}

/** Show the `first` items with `draw`, and a button that adds up to `step` more and moves the focus to them. */
function expandable(items, first, draw, step = 100) {
  const element = el("div", { className: "expandable" });
  const show = (count) => {
    const left = items.length - count;
    const showMore = () => {
      show(count + step);
      const added = element.querySelectorAll(":scope > * > li, :scope > table > tbody > tr")[count];
      Object.assign(added, { tabIndex: -1 }).focus({ preventScroll: true });
    };
    const label = left > step ? `Show ${number(step)} more of ${number(items.length)}` : `Show all ${number(items.length)}`;
    const printed = el("span", { className: "printed" }, `And ${number(left)} more.`);
    fill(element, draw(items.slice(0, count)), left > 0 && el("p", { className: "more note" }, button(label, showMore), printed));
  };
  show(first);
  return Object.assign(element, { show });
}

/** A part that is closed at first, and drawn when it opens. */
function disclosure(label, draw) {
  const element = el("details", {}, el("summary", {}, label));
  element.ontoggle = () => {
    if (element.children.length === 1) element.append(draw());
  };
  return element;
}

function menu(label, options, value, onchange) {
  const select = el("select", { onchange: () => onchange(select.value) }, options.map(([value, text]) => el("option", { value }, text)));
  select.value = value;
  return el("label", {}, el("span", {}, label), select);
}

function heading(title, scope) {
  return el("h2", {}, title, isNarrowed(scope) && el("span", { className: "scope" }, " · ", named(scopeInWords(scope))));
}
