// The tables of all topics, and of all the things that reviews name.
"use strict";

const reasonsUnder = (topic, ...kinds) => reasonNames(...kinds).filter((name) => REASONS.get(name).topic === topic);

/** Links to some counted reasons, each with its count, as in "Seats are cramped 213". */
function reasonLinks(counted, scope) {
  return counted.map(({ name, count }) => el("li", {}, nameLink({ ...scope, reason: name }), " ", countLink({ ...scope, reason: name }, count)));
}

function drawTopics(scope) {
  const isGroup = isNarrowed(scope);
  const complaints = ({ name }) => ({ ...scope, topic: name, stance: "complaints" });
  const likes = ({ name }) => ({ ...scope, topic: name, stance: "likes" });
  const title = (topic) => {
    const opening = [complaints(topic), likes(topic)].find(countOf) ?? { ...scope, topic: topic.name };
    const reasons = commonest("reason", reasonsUnder(topic.name, "problem", "request"), scope).slice(0, 3);
    return [nameLink(opening), reasons.length > 0 && el("ul", { className: "inline" }, reasonLinks(reasons, scope))];
  };
  const columns = [
    { title: "Topic, and its main complaints", cell: title, isLong: true },
    { title: "Complaints", cell: (topic) => shareOf(complaints(topic)) },
    { title: "Praise", cell: (topic) => shareOf(likes(topic)) },
    !isGroup && DATA.rating?.tracksText && { title: "Effect of a complaint", cell: ({ effect }) => effectInWords(effect) },
    !isGroup && DATA.timeline && { title: "Trend of complaints", cell: ({ trend }) => datedTrend(trend, -1) },
  ];
  const topics = DATA.topics.filter(({ name }) => countOf({ ...scope, topic: name }) > 0);
  const weight = (topic) => (DATA.lastTopics.includes(topic.name) ? -1 : countOf(complaints(topic)));
  if (isGroup) topics.sort((a, b) => weight(b) - weight(a));
  byId("topics").hidden = !topics.length;
  fill(byId("topics"), heading("Topics", scope), expandable(topics, 10, (shown) => table(columns, shown)));
}

function drawTargets(scope) {
  const targets = commonest("target", OPINIONS.target.names, scope);
  byId("targets").hidden = !targets.length;
  const about = note("Shares are of the reviews that mention each. A review that both praises and criticises it is mixed.");
  fill(byId("targets"), heading("The things that reviews name", scope), about, targetTable(targets, scope));
}

function targetTable(targets, scope) {
  const described = (name) => (isNarrowed(scope) ? undefined : TARGETS.get(name));
  const share = (stance) => ({ name, count }) => {
    const selection = { ...scope, target: name, stance };
    return [shareOf(selection, countOf(selection), count), described(name) && el("small", { className: "interval" }, described(name)[stance])];
  };
  const trend = (name) => {
    const tone = { worse: "bad", better: "good" }[described(name)?.trend];
    return tone && el("span", { className: `badge ${tone}` }, capitalised(described(name).trend));
  };
  const interval = isNarrowed(scope) ? "" : ", 95% interval";
  const columns = [
    { title: "Thing", cell: ({ name }) => [nameLink({ ...scope, target: name }), " ", trend(name)] },
    { title: "Reviews", cell: ({ name, count }) => countLink({ ...scope, target: name }, count) },
    { title: `Criticism${interval}`, cell: share("criticism") },
    { title: `Praise${interval}`, cell: share("praise") },
    { title: "Mixed", cell: ({ name }) => countLink({ ...scope, target: name, stance: "mixed" }) },
    { title: "Neutral", cell: ({ name }) => countLink({ ...scope, target: name, stance: "neutral" }) },
  ];
  return expandable(targets, 8, (shown) => table(columns, shown), 50);
}
