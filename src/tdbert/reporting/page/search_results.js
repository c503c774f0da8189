// What a search finds: reasons, topics and things by their names, and reviews by their words.
"use strict";

function drawResults(words, scope) {
  const { matches } = searchFor(words);
  const selection = { ...scope, words };
  const reasons = commonest("reason", [...REASONS.keys()].filter(matches), scope);
  const topics = commonest("topic", [...TOPICS.keys()].filter(matches), scope);
  const targets = commonest("target", OPINIONS.target.names.filter((name) => [name, ...(TARGETS.get(name)?.spellings ?? [])].some(matches)), scope);
  const found = [...reasons.map((each) => ["reason", each]), ...topics.map((each) => ["topic", each]), ...targets.map((each) => ["target", each])];
  const item = ([subject, { name, count }]) => {
    const opening = { ...scope, [subject]: name };
    const kind = { reason: REASONS.get(name)?.kind, topic: "topic", target: "named in reviews" }[subject];
    return el("li", {}, el("span", {}, nameLink(opening), " ", small(kind)), countLink(opening, count));
  };
  const names = found.length > 0 && el("aside", { className: "stack" }, el("h3", {}, "Names that match"), expandable(found, 6, (shown) => el("ul", { className: "counted" }, shown.map(item))));
  const count = countOf(selection);
  const summary = `Found ${plural(count, "review")} and ${plural(reasons.length, "reason")}`;
  const searched = isSample() ? `a sample of ${number(HELD.size)} of the ${number(REVIEWS.all.length)} reviews` : plural(countOf(scope), "review");
  const goBack = () => {
    choose("search", "");
    byId("search").focus();
  };
  fill(
    byId("results"),
    el("div", { className: "spread" }, heading(["Search for “", named(words), "”"], scope), button("Back to the report", goBack)),
    el("p", { id: "found", className: "note" }, `${summary}, in ${searched}.`, isSample() && ` ${DATA.rest}`),
    el("div", { className: "found" }, names, count > 0 ? reviewList(selection) : el("p", {}, "No review has all these words. Try fewer, or others.")),
  );
  byId("announcement").textContent = summary;
}
