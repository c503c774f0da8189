// The report's sections, and what its controls do.
"use strict";

const chosenGroup = () => DATA.groups.find(([, name]) => name === view().get("group"))?.[0] ?? ALL;
const chosenScope = () => DATA.scopes[chosenGroup()];
const chosenCounts = () => COUNTS.get(chosenGroup()) ?? new Map();
const targetRows = () => [...chosenCounts().values()].filter((row) => row.target > ALL);
const targetLink = ({ target }, verdict) => link(DATA.targets[target].name, () => openTarget(target, verdict));
const scope = () => (chosenGroup() === ALL ? "" : ` · ${GROUP_NAMES.get(chosenGroup())}`);
const groupRows = (target) => DATA.groups.map(([group]) => COUNTS.get(group)?.get(target)).filter(Boolean);
const CLOSED = { target: "", topic: "", verdict: "", reason: "" };

function openTarget(target, verdict, reason) {
  go({ ...CLOSED, [target < ALL ? "topic" : "target"]: DATA.targets[target].name, verdict, reason }, byId("detail").open);
}

function drawFacts() {
  const { reviews, targets, recent } = chosenScope();
  const without = reviews - (chosenCounts().get(ALL)?.reviews ?? 0);
  const fact = (count, noun, rest = "") => el("span", {}, el("b", {}, number(count)), plural(count, noun).replace(/^\S+/, ""), rest);
  byId("counts").replaceChildren(fact(reviews, "review"), fact(targets, "target"), fact(without, "review", " in which nothing was found"));
  if (!recent) return;
  const [verdict, details] = recent;
  byId("recent").className = `recent ${{ worse: "criticism", better: "praise" }[verdict] ?? "neutral"}`;
  byId("recent").replaceChildren(el("b", {}, sign(), capital(verdict), verdict.startsWith("too") && "."), " ", details);
}

function drawLeaders() {
  const byShare = byId("rank").value === "share";
  byId("rank-note").hidden = !byShare;
  for (const [id, verdict] of [["praised", "praise"], ["criticised", "criticism"]]) {
    const key = (row) => (byShare ? wilson(row[verdict], row.reviews)[0] : row[verdict]);
    const rows = targetRows().filter((row) => row[verdict]);
    rows.sort((a, b) => key(b) - key(a) || a.reviews - b.reviews);
    const columns = [
      { title: "Target", cell: (row) => targetLink(row, verdict) },
      { title: "Reviews", cell: (row) => [number(row[verdict]), " ", el("small", {}, `of ${number(row.reviews)}`)] },
      { title: "", cell: (row) => meter(row[verdict], row.reviews) },
      { title: "Share, interval", cell: (row) => share(row[verdict], row.reviews) },
    ];
    byId(id).replaceChildren(rows.length ? table("leaders", columns, rows.slice(0, DATA.leaders)) : note(`No ${verdict} was found.`));
  }
}

function drawTrends() {
  drawTrend(byId("trend"), chosenCounts().get(ALL), DATA.timeline.series[chosenGroup()]?.[ALL]);
  const lists = ["worse", "better"].map((trend) => {
    const size = (row) => Math.abs(row.after - row.before) * row.reviews;
    const rows = targetRows().filter((row) => row.trend === trend).sort((a, b) => size(b) - size(a));
    const columns = [
      { title: el("h3", {}, change({ trend })), cell: (row) => targetLink(row, trend === "worse" ? "criticism" : "") },
      { title: "Criticism before", cell: (row) => percent(row.before) },
      { title: "Since", cell: (row) => el("b", {}, percent(row.after)) },
    ];
    if (!rows.length) return note(`No target is clearly ${trend}.`);
    return paged(el("div", { className: "stack" }), rows, (shown) => [table(trend, columns, shown)], 4);
  });
  byId("movers").replaceChildren(...lists);
}

function drawGroups() {
  const narrow = (name) => () => {
    go({ group: name });
    byId("group").focus();
  };
  countsTable(byId("groups"), "Name", groupRows(ALL), ({ group }) => link(GROUP_NAMES.get(group), narrow(GROUP_NAMES.get(group))), 10);
}

const searchableTexts = [];

function drawSearch() {
  const pattern = searchPattern(byId("search").value);
  const names = (target) => (target.words ??= searchable([target.name, ...target.spellings].join(" | ")));
  const start = searchPattern(byId("search").value, true);
  const rows = targetRows().filter((row) => !start || start.test(names(DATA.targets[row.target])));
  const group = chosenGroup();
  const has = (quote) => pattern.test((searchableTexts[quote.text] ??= searchable(DATA.texts[quote.text])));
  const found = pattern ? DATA.quotes.filter((quote) => (group === ALL || quote.group === group) && has(quote)) : [];
  // A review is quoted for each of its targets. The one that was searched for comes first.
  const isNamed = (quote) => pattern.test(names(DATA.targets[quote.target]));
  const byRow = new Map([...found.filter((quote) => !isNamed(quote)), ...found.filter(isNamed)].map((quote) => [quote.row, quote]));
  const quotes = distinct([...byRow.values()]);
  byId("found").textContent = pattern && `Found ${plural(rows.length, "target")} and ${plural(quotes.length, "quoted review")}.`;
  countsTable(byId("targets"), "Target", rows, targetLink, 15);
  paged(byId("found-quotes"), quotes, (shown) => shown.map((quote) => quoteFigure(quote, { pattern, more: targetLink(quote) })), 8);
}

function drawDetail(row) {
  const { target } = row;
  const { name, spellings, more } = DATA.targets[target];
  const shares = (kind) => `${percent(row[kind] / row.reviews)} ${kind} (${interval(row[kind], row.reviews)})`;
  const tab = (verdict) => {
    const button = el("button", { className: "button", onclick: () => openTarget(target, verdict) }, capital(verdict || "all"));
    return Object.assign(button.dataset, { verdict, reason: "" }) && button;
  };
  const reasons = ["criticism", "praise", "neutral"].map((verdict) => reasonButtons(target, verdict)).filter(Boolean);
  const body = el(
    "div",
    { id: "detail-body", className: "stack" },
    el("p", {}, el("b", {}, plural(row.reviews, "review")), ` with an opinion on it: ${shares("praise")}, ${shares("criticism")}.`),
    DATA.effects?.[target] && el("p", {}, `A complaint about it goes with ${DATA.effects[target]}, in all reviews.`),
    split(row),
    legend((kind) => `${number(row[kind])} ${kind}`),
    spellings.length > 0 && note("Written as: ", spellings.join(", "), more > 0 && ` and ${number(more)} more`),
    reasons.length > 0 && el("h3", {}, "What people say"),
    reasons,
    el("h3", {}, "Quotes"),
    el("div", { className: "tabs" }, ["", ...SHOWN_VERDICTS.filter((verdict) => row[verdict])].map(tab)),
    el("div", { id: "quotes", className: "stack" }),
  );
  byId("detail-name").replaceChildren(el("bdi", {}, name), el("span", { className: "scope" }, scope()));
  byId("detail-body").replaceWith(body);
  if (!byId("detail").open) byId("detail").showModal();
  byId("detail").scrollTop = 0;
  if (DATA.timeline) {
    const trend = el("div", { className: "stack" });
    body.append(el("h3", {}, "Over time"), trend);
    drawTrend(trend, row, DATA.timeline.series[row.group]?.[target]);
  }
  if (groupRows(target).length) {
    const groupName = ({ group }) => el("bdi", {}, GROUP_NAMES.get(group));
    body.append(el("h3", {}, "By group"), countsTable(el("div", { id: "within", className: "stack" }), "Name", groupRows(target), groupName, 8));
  }
}

function drawQuotes(row, isPrinted) {
  const said = reasonsOf(row.target, view().get("verdict")).find(({ reason }) => DATA.reasons[reason] === view().get("reason"));
  const verdict = said?.verdict ?? SHOWN_VERDICTS.find((own) => own === view().get("verdict") && row[own]) ?? "";
  for (const button of byId("detail").querySelectorAll("[data-verdict]")) {
    button.ariaPressed = button.dataset.verdict === verdict && button.dataset.reason === (said ? view().get("reason") : "");
  }
  byId("quotes").replaceChildren(...quoteList(row, verdict, said, isPrinted));
}

/** Make the page and its controls show what the address says. */
function drawView() {
  const [now, group] = [view(), chosenGroup()];
  if (byId("group")) byId("group").value = group;
  byId("rank").value = now.get("rank") === "share" ? "share" : "count";
  if (byId("search").value !== (now.get("search") ?? "")) byId("search").value = now.get("search") ?? "";
  redraw("scope", [group], () => {
    for (const label of document.querySelectorAll("main .scope")) label.textContent = scope();
    drawFacts();
    if (byId("topics")) drawTopics();
    if (DATA.timeline) drawTrends();
    drawMap(byId("map"), targetRows(), openTarget);
  });
  redraw("leaders", [group, now.get("rank")], drawLeaders);
  redraw("search", [group, now.get("search"), now.get("targets")], drawSearch);
  if (byId("group")) redraw("groups", [now.get("groups")], drawGroups);

  const isOpen = ({ target }) => target !== ALL && DATA.targets[target].name === now.get(target < ALL ? "topic" : "target");
  const row = [...chosenCounts().values()].find(isOpen);
  const shown = [group, row?.target, now.get("within")];
  redraw("detail", shown, () => {
    // The library listens to the window for each chart, until told that the chart has gone.
    byId("detail").querySelectorAll(".js-plotly-plot").forEach((chart) => Plotly.purge(chart));
    row ? drawDetail(row) : byId("detail").close();
  });
  redraw("quotes", [...shown, now.get("verdict"), now.get("reason")], () => row && drawQuotes(row));
  onbeforeprint = () => row && drawQuotes(row, true);
}

if (byId("group")) {
  const sorted = [...DATA.groups].sort((a, b) => a[1].localeCompare(b[1], "en", { numeric: true }));
  byId("group").append(...sorted.map(([value, name]) => el("option", { value }, name)));
  byId("group").onchange = () => go({ group: GROUP_NAMES.get(+byId("group").value) });
  if (byId("topics")) drawTopicsByGroup();
}
byId("reasons-note").hidden = !DATA.quotes.some((quote) => quote.marks.some((mark) => mark[3] === EXPLANATION_MARK));
byId("rank").onchange = () => go({ rank: byId("rank").value === "share" && "share" });
byId("search").oninput = () => go({ search: byId("search").value }, view().has("search"));
byId("to-about").onclick = () => byId("about").scrollIntoView();
byId("to-search").onclick = () => byId("search").focus();
byId("close").onclick = () => go(CLOSED);
byId("detail").onclose = () => byId("detail").open || go(CLOSED);
// Only a click of its own on the backdrop closes: not the end of a selection, nor the second half of a double click.
let pressed;
byId("detail").onpointerdown = (event) => (pressed = event.target);
byId("detail").onclick = ({ target, detail }) => target === byId("detail") && pressed === target && detail < 2 && go(CLOSED);
// Nor does that second half press what has just opened under it.
byId("detail").addEventListener("click", (event) => event.detail > 1 && event.stopPropagation(), true);
for (const event of ["hashchange", "pageshow"]) addEventListener(event, drawView);
drawView();
