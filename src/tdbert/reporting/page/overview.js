// The first screen: how things stand, what is rising, and the leading problems, requests and praise.
"use strict";

const SHOWN_RISING = 5;
const LISTED = { problem: 10, request: 5, praise: 5 };

function drawOpening(scope) {
  const [reviews, complaints, likes] = [scope, { ...scope, stance: "complaints" }, { ...scope, stance: "likes" }];
  const isGroup = isNarrowed(scope);
  byId("headline").hidden = isGroup;
  byId("group-headline").hidden = !isGroup;
  if (isGroup) fill(byId("group-headline"), groupSentence(scope));
  const total = (selection, words) => el("span", {}, countLink(selection), ` ${words}`);
  fill(
    byId("totals"),
    total(reviews, countOf(reviews) === 1 ? "review" : "reviews"),
    total(complaints, "with a complaint"),
    total(likes, "with praise"),
    el("span", { className: "hint" }, isSample() ? `Choose a count to read its reviews, from a sample of ${number(HELD.size)}.` : "Choose any count to read its reviews."),
  );
}

function groupSentence(scope) {
  const count = countOf(scope);
  if (!count) return "There are no such reviews.";
  const { rated, mean } = meanRating(reviewsOf(scope));
  const rating = rated && (DATA.rating.isShare ? `${percent(mean)} say yes to “${DATA.rating.column}”` : `the average rating is ${mean.toFixed(1)}`);
  const share = (stance) => percent(countOf({ ...scope, stance }) / count);
  const state = `${share("complaints")} have a complaint and ${rating || `${share("likes")} have praise`}`;
  return [`Of ${plural(count, "review")} (`, named(scopeInWords(scope)), `), ${state}.`];
}

function drawOverview(scope) {
  if (!DATA.reasons.length) {
    const cards = [targetCard("Most criticised", "criticism", "bad", scope), targetCard("Most praised", "praise", "good", scope)];
    return fill(byId("overview"), el("div", { className: "columns" }, cards));
  }
  const [problems, requests, praise] = Object.keys(DATA.headings).map((kind) => reasonCard(kind, scope));
  const side = el("div", { className: "side sections" }, reasonNames("request").length > 0 && requests, praise);
  fill(byId("overview"), !isNarrowed(scope) && risingStrip(), el("div", { className: "overview" }, problems, side));
}

/** The rising problems and requests, and then the groups in which complaints are rising. */
function risingStrip() {
  const reasons = DATA.rising.map((name) => [nameLink({ reason: name }), REASONS.get(name).trend]);
  const groups = DATA.comparisons.flatMap(({ name: column, groups }) =>
    groups.filter(({ trend }) => trend?.direction === "rising").map(({ name, trend }) => {
      const link = reviewsLink({ ...inGroup(column, name), stance: "complaints" }, "All complaints (", named(`${column}: ${name}`), ")");
      return [Object.assign(link, { className: "name" }), trend];
    }),
  );
  const item = ([link, trend]) => el("li", {}, trendBadge(trend, -1), " ", link, " ", small(trend.text));
  const list = expandable([...reasons, ...groups], SHOWN_RISING, (shown) => el("ul", {}, shown.map(item)));
  return reasons.length + groups.length > 0 && el("section", { id: "rising", className: "rising" }, el("h2", {}, "New or rising"), list);
}

/** The columns beside a reason's count. Effects and trends are known for all reviews only, and not for a group. */
function reasonFacts(scope) {
  if (isNarrowed(scope)) return [{ title: "In all reviews", cell: ({ name }) => shareOf({ reason: name }) }];
  return [
    DATA.rating?.tracksText && { title: "Effect on rating", cell: ({ effect }) => effectInWords(effect) },
    DATA.timeline && { title: "Trend", cell: (reason) => datedTrend(reason.trend, goodDirectionOf(reason)) },
  ].filter(Boolean);
}

function reasonCard(kind, scope) {
  const isGroup = isNarrowed(scope);
  const names = isGroup ? commonest("reason", reasonNames(kind), scope).map(({ name }) => name) : reasonNames(kind);
  const facts = reasonFacts(scope);
  const rows = names.map((name) => ({
    selection: { ...scope, reason: name },
    base: countOf(scope),
    tag: REASONS.get(name).isUnlisted && "Not in your topics file",
    facts: () => facts.map(({ title, cell }) => el("div", { className: "fact" }, el("span", { className: "label" }, `${title} `), cell(REASONS.get(name)))),
  }));
  const order = kind === "problem" && names.length > 1 && (DATA.rating?.tracksText && !isGroup ? "Ranked by count and cost in rating" : "Commonest first");
  return leaderCard({ id: kind, title: DATA.headings[kind], tone: toneOf({ kind }), order, titles: facts.map(({ title }) => title) }, rows, LISTED[kind]);
}

function targetCard(title, stance, tone, scope) {
  const rows = commonest("target", OPINIONS.target.names, { ...scope, stance }).map(({ name, count }) => ({
    selection: { ...scope, target: name, stance },
    count,
    facts: () => [],
  }));
  return leaderCard({ id: stance, title, tone, order: "Out of the reviews that mention each", titles: [] }, rows, 10);
}

function leaderCard({ id, title, tone, order, titles }, rows, listed) {
  const most = rows.reduce((most, { selection, count }) => Math.max(most, count ?? countOf(selection)), 0);
  const item = ({ selection, base, tag, facts }) => {
    const quote = quoteFor(selection);
    const share = shareOf(selection, countOf(selection), base ?? countOf(without(selection, "stance")));
    return el(
      "li",
      {},
      el("h3", {}, nameLink(selection), tag && [" ", el("span", { className: "badge" }, tag)]),
      el("p", { className: "quote" }, quote && el("q", { dir: "auto" }, quote)),
      el("div", { className: "facts" }, el("div", { className: "fact amount" }, share, bar(countOf(selection) / most)), facts()),
    );
  };
  const columns = el("div", { className: "facts", ariaHidden: "true" }, ["Reviews", ...titles].map((text) => el("span", { className: "fact" }, text)));
  const head = el("header", {}, el("div", {}, el("h2", {}, title), order && note(order)), rows.length > 0 && columns);
  const list = rows.length ? expandable(rows, listed, (shown) => el("ol", {}, shown.map(item))) : note(id in LISTED ? "No point was made by enough reviews." : "None were found.");
  return el("section", { id, className: `card leaders ${tone}` }, head, list);
}
