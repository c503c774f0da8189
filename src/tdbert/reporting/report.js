// The report's sections, and what its controls do.
"use strict";

const chosenGroup = () => +(byId("group")?.value ?? ALL);
const chosenCounts = () => COUNTS.get(chosenGroup()) ?? new Map();
const targetRows = () => [...chosenCounts().values()].filter((row) => row.target !== ALL);
const targetLink = ({ target }, verdict) => link(DATA.targets[target].name, () => showTarget(target, verdict));
const scope = () => (chosenGroup() === ALL ? "" : ` · ${GROUP_NAMES.get(chosenGroup())}`);
const groupRows = (target) => DATA.groups.map(([group]) => COUNTS.get(group)?.get(target)).filter(Boolean);
const searchable = (text) => text.normalize("NFKD").replace(/[\u0300-\u036f]/g, "").replace(/\s+/g, " ").toLowerCase();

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
  const { targets, groups } = DATA.timeline;
  drawTrend(byId("trend"), chosenCounts().get(ALL), chosenGroup() === ALL ? targets[ALL] : groups[chosenGroup()]);
  const lists = ["worse", "better"].map((trend) => {
    const size = (row) => Math.abs(row.after - row.before) * row.reviews;
    const rows = targetRows().filter((row) => row.trend === trend).sort((a, b) => size(b) - size(a));
    const columns = [
      { title: el("h3", {}, change({ trend })), cell: (row) => targetLink(row, trend === "worse" ? "criticism" : "all") },
      { title: "Criticism before", cell: (row) => percent(row.before) },
      { title: "Since", cell: (row) => el("b", {}, percent(row.after)) },
    ];
    if (!rows.length) return note(`No target is clearly ${trend}.`);
    return paged(el("div", { className: "stack" }), rows, (shown) => [table(trend, columns, shown)], 4);
  });
  byId("movers").replaceChildren(...lists);
}

function drawGroups() {
  const narrow = ({ group }) => () => {
    byId("group").value = group;
    drawPage();
    byId("group").focus();
  };
  countsTable(byId("groups"), "Name", groupRows(ALL), (row) => link(GROUP_NAMES.get(row.group), narrow(row)), 10);
}

function drawSearch() {
  const query = searchable(byId("search").value).trim();
  const has = (item, text) => (item.words ??= searchable(text(item))).includes(query);
  const names = (target) => [target.name, ...target.spellings].join(" | ");
  const words = (quote) => quote.parts.map((part) => (Array.isArray(part) ? part[0] : part)).join("");
  const rows = targetRows().filter((row) => !query || has(DATA.targets[row.target], names));
  const group = chosenGroup();
  const quotes = query ? DATA.quotes.filter((quote) => (group === ALL || quote.group === group) && has(quote, words)) : [];
  byId("found").textContent = query && `Found ${plural(rows.length, "target")} and ${plural(quotes.length, "quote")}.`;
  countsTable(byId("targets"), "Target", rows, targetLink, 15);
  paged(byId("found-quotes"), quotes, (shown) => shown.map((quote) => quoteFigure(quote, byId("search").value.trim(), targetLink(quote))), 8);
}

/** A target's quotes, with a button for each verdict. Those of `first` show at first, if it has any. */
function quoteList(row, first) {
  const inScope = (quote) => (row.group === ALL ? !quote.extra : quote.group === row.group);
  const quotes = DATA.quotes.filter((quote) => quote.target === row.target && inScope(quote));
  // In proportion, so that the first few of all give a fair picture.
  const seen = [0, 0, 0, 0];
  const turns = new Map(quotes.map((quote) => [quote, (seen[quote.verdict]++ + 0.5) / row[VERDICTS[quote.verdict]]]));
  quotes.sort((a, b) => turns.get(a) - turns.get(b));

  const [list, count] = [el("div", { className: "stack" }), el("p", { className: "note", role: "status" })];
  const choices = ["all", ...SHOWN_VERDICTS.filter((verdict) => row[verdict])];
  const tabs = choices.map((verdict) => {
    const onclick = ({ currentTarget }) => {
      for (const tab of tabs) tab.ariaPressed = tab === currentTarget;
      const own = quotes.filter((quote) => verdict === "all" || VERDICTS[quote.verdict] === verdict);
      const total = row[verdict] ?? row.reviews;
      count.textContent = `${number(own.length)} of ${plural(total, "review")}${own.length < total ? ", drawn at random for each verdict" : ""}.`;
      paged(list, own, (shown) => shown.map((quote) => quoteFigure(quote)), 6);
    };
    return el("button", { className: "button", onclick }, capital(verdict));
  });
  (tabs[choices.indexOf(first)] ?? tabs[0]).click();
  return [el("h3", {}, "Quotes"), el("div", { className: "tabs" }, tabs), count, list];
}

function showTarget(target, verdict) {
  const { name, spellings, more } = DATA.targets[target];
  const row = chosenCounts().get(target);
  const body = byId("detail-body");
  const shares = (kind) => `${percent(row[kind] / row.reviews)} ${kind} (${interval(row[kind], row.reviews)})`;
  byId("detail-name").replaceChildren(el("bdi", {}, name), el("span", { className: "scope" }, scope()));
  body.replaceChildren(
    el("p", {}, el("b", {}, plural(row.reviews, "review")), `: ${shares("praise")}, ${shares("criticism")}.`),
    split(row),
    legend((kind) => `${number(row[kind])} ${kind}`),
    note("Written as: ", spellings.join(", "), more > 0 && ` and ${number(more)} more`),
    ...quoteList(row, verdict),
  );
  byId("detail").showModal();
  byId("detail").scrollTop = 0;
  if (DATA.timeline) {
    const trend = el("div", { className: "stack" });
    body.append(el("h3", {}, row.group === ALL ? "Over time" : "Over time, in all groups"), trend);
    drawTrend(trend, COUNTS.get(ALL).get(target), DATA.timeline.targets[target]);
  }
  if (groupRows(target).length) {
    const groupName = ({ group }) => el("bdi", {}, GROUP_NAMES.get(group));
    body.append(el("h3", {}, "By group"), countsTable(el("div", { className: "stack" }), "Name", groupRows(target), groupName, 8));
  }
}

function drawPage() {
  for (const label of document.querySelectorAll("main .scope")) label.textContent = scope();
  drawLeaders();
  if (DATA.timeline) drawTrends();
  drawSearch();
  drawMap(byId("map"), targetRows(), showTarget);
}

if (byId("group")) {
  const sorted = [...DATA.groups].sort((a, b) => a[1].localeCompare(b[1], "en", { numeric: true }));
  byId("group").append(...sorted.map(([value, name]) => el("option", { value }, name)));
  byId("group").onchange = drawPage;
  drawGroups();
}
byId("reasons-note").hidden = !DATA.quotes.some((quote) => quote.parts.some((part) => Array.isArray(part) && part[2]));
byId("rank").onchange = drawLeaders;
byId("search").oninput = drawSearch;
byId("close").onclick = () => byId("detail").close();
byId("detail").onclick = (event) => event.target === byId("detail") && byId("detail").close();
// The library listens to the window for each chart, until told that the chart has gone.
byId("detail").onclose = () => byId("detail").open || byId("detail").querySelectorAll(".js-plotly-plot").forEach((chart) => Plotly.purge(chart));
drawPage();
