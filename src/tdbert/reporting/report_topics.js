// What to fix first and what to keep, the table of topics, and the reasons.
"use strict";

const SAID = new Map();
for (const [group, target, verdict, reason, reviews] of DATA.said) {
  const key = `${group} ${target} ${VERDICTS[verdict]}`;
  SAID.set(key, [...(SAID.get(key) ?? []), { reason, reviews, verdict: VERDICTS[verdict] }]);
}
const reasonsOf = (target, verdict) => SAID.get(`${chosenGroup()} ${target} ${verdict}`) ?? [];
const complaints = (row) => (row ? row.criticism + row.mixed : 0);
const likes = (row) => (row ? row.praise + row.mixed : 0);

/** Buttons such as "cramped (84)", each of which opens its quotes. */
function reasonButtons(target, verdict, limit) {
  const buttons = reasonsOf(target, verdict).slice(0, limit).map(({ reason, reviews }) => {
    const name = DATA.reasons[reason];
    const onclick = () => openTarget(target, verdict, name);
    const button = el("button", { className: "chip", title: name, onclick }, el("bdi", {}, name), " ", el("small", {}, `(${number(reviews)})`));
    Object.assign(button.dataset, { verdict, reason: name });
    return button;
  });
  return buttons.length > 0 && el("div", { className: `chips ${verdict}` }, buttons);
}

function adviceItem(topic, verdict) {
  const row = chosenCounts().get(topic);
  const reviews = verdict === "criticism" ? complaints(row) : likes(row);
  const group = chosenGroup();
  const leading = DATA.scopes[ALL].leading[topic][VERDICTS.indexOf(verdict)];
  const reason = [leading, ...reasonsOf(topic, verdict).map((own) => own.reason)].find((own) => own >= 0 && quotesFor(topic, group, own).length);
  const isOwn = (quote) => quote.target === topic && VERDICTS[quote.verdict] === verdict && (group === ALL || quote.group === group);
  const quotes = reason === undefined ? DATA.quotes.filter(isOwn) : quotesFor(topic, group, reason);
  const quote = quotes.find((own) => own.typical) ?? quotes[0];
  const effect = verdict === "criticism" && DATA.effects?.[topic];
  const figures = el("p", { className: "note" }, el("b", {}, percent(reviews / chosenScope().reviews)), ` · ${plural(reviews, "review")}`, effect && el("br"), effect);
  return el(
    "li",
    {},
    el("div", {}, el("h3", {}, targetLink({ target: topic }), " ", verdict === "criticism" && recentChange(topic)), figures),
    el("div", {}, reasonButtons(topic, verdict, 3)),
    el("div", {}, quote && quoteFigure(quote, { reason, context: 35 })),
  );
}

function recentChange(topic) {
  const [before, recent, trend] = chosenScope().changes?.[topic] ?? [];
  const word = change({ trend });
  return word && Object.assign(word, { title: `Complaints went from ${percent(before)} to ${percent(recent)} of reviews` });
}

function drawTopics() {
  const { fix, keep, order, reviews, changes } = chosenScope();
  byId("fix").replaceChildren(...(fix.length ? fix.map((topic) => adviceItem(topic, "criticism")) : [note("No topic draws much criticism.")]));
  byId("keep").replaceChildren(...(keep.length ? keep.map((topic) => adviceItem(topic, "praise")) : [note("No other topic is mostly praised.")]));
  const counted = (count) => (topic) => [number(count(chosenCounts().get(topic))), " ", el("small", {}, percent(count(chosenCounts().get(topic)) / reviews))];
  const lately = (topic) => [`${percent(changes[topic][0])} → ${percent(changes[topic][1])} `, recentChange(topic)];
  const columns = [
    { title: "Topic", cell: (topic) => (chosenCounts().has(topic) ? targetLink({ target: topic }) : el("bdi", {}, DATA.targets[topic].name)) },
    { title: "Complaints", cell: counted(complaints) },
    { title: "Praise", cell: counted(likes) },
    { title: "", cell: (topic) => chosenCounts().has(topic) && split(chosenCounts().get(topic)), wide: true },
    DATA.effects && { title: "A complaint goes with", cell: (topic) => DATA.effects[topic] || el("span", { className: "note" }, "Too few"), wide: true },
    changes && { title: "Complaints lately", cell: lately, wide: true },
  ];
  byId("topics").replaceChildren(legend(), table("topics", columns.filter(Boolean), order));
}

function drawTopicsByGroup() {
  const cell = (group) => (topic) => {
    const { reviews, differences } = DATA.scopes[group];
    const hits = complaints(COUNTS.get(group)?.get(topic));
    const tone = { more: "criticism", fewer: "praise" }[differences[topic]];
    const title = `${number(hits)} of ${plural(reviews, "review")}${tone ? `: clearly ${differences[topic]} than in the rest` : ""}`;
    return el("span", { className: tone ? `differs ${tone}` : "", title }, tone && sign(), percent(hits / reviews));
  };
  const columns = DATA.groups.map(([group, name]) => ({ title: el("bdi", {}, name), cell: cell(group) }));
  const first = { title: "Topic", cell: (topic) => el("bdi", {}, DATA.targets[topic].name) };
  byId("topics-by-group").replaceChildren(table("matrix", [first, ...columns], DATA.scopes[ALL].order));
}
