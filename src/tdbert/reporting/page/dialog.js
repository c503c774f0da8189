// The dialog that a count opens: its reviews first, and beside them its figures, its trend and its groups.
"use strict";

const TABS = { topic: ["complaints", "likes"], target: ["criticism", "praise", "mixed", "neutral"] };

function drawDialog(selection) {
  const dialog = byId("dialog");
  if (!selection) return dialog.close();
  const subject = subjectOf(selection);
  const reason = REASONS.get(selection.reason);
  const kind = reason ? capitalised(reason.kind) : { topic: "Topic", target: "Named in reviews" }[subject];
  const whole = { complaints: "Reviews with a complaint", likes: "Reviews with praise" }[selection.stance] ?? "Reviews";
  fill(byId("dialog-kind"), joined([kind, isNarrowed(selection) && named(scopeInWords(selection))], " · "));
  fill(byId("dialog-name"), subject ? named(selection[subject]) : whole);
  fill(byId("dialog-body"), summaryOf(selection), el("div", { className: "reading" }, stanceTabs(selection), reviewList(selection)), breakdownOf(selection));
  if (!dialog.open) dialog.showModal();
  dialog.scrollTop = 0;
  byId("dialog-name").focus();
}

/** What the report estimated for exactly this selection, if anything. */
function estimatesFor(selection) {
  const isOfComplaints = selection.stance === "complaints";
  if (isOfComplaints && !subjectOf(selection)) return { trend: complaintTrend(without(selection, "stance")) };
  if (isNarrowed(selection)) return undefined;
  return isOfComplaints ? TOPICS.get(selection.topic) : REASONS.get(selection.reason);
}

function summaryOf(selection) {
  const { interval, effect, trend, kind } = estimatesFor(selection) ?? {};
  const [count, base] = [countOf(selection), countOf(baseOf(selection))];
  const share = count < base && [el("b", {}, percent(count / base)), ` of ${plural(base, "review")} `, interval && small(`(95% interval: ${interval})`)];
  const lines = [
    share,
    effect && ["Effect on rating: ", el("b", {}, effect.value), " ", small(`(${effect.interval})`)],
    trend && [trend.isClear && trendBadge(trend, goodDirectionOf({ kind })), ` ${trend.text}.`],
  ];
  return el("div", { className: "summary" }, lines.filter(Boolean).map((line) => el("p", {}, line)));
}

function stanceTabs(selection) {
  const stances = TABS[subjectOf(selection)];
  const tab = (stance) => {
    const opening = stance ? { ...selection, stance } : without(selection, "stance");
    const link = reviewsLink(opening, `${STANCES.get(stance)?.label ?? "All"} `, el("b", {}, number(countOf(opening))));
    return countOf(opening) > 0 && Object.assign(link, { ariaCurrent: String(stance === selection.stance) });
  };
  return stances && el("nav", { className: "tabs", ariaLabel: "What the reviews say of it" }, [...stances, undefined].map(tab));
}

function breakdownOf(selection) {
  const reason = REASONS.get(selection.reason);
  const scope = without(selection, ...SUBJECTS, "stance");
  const part = (title, content) => content && el("section", { className: "stack" }, el("h3", {}, title), content);
  const isShare = Boolean(subjectOf(selection) || selection.stance);
  const tone = reason ? toneOf(reason) : { complaints: "bad", criticism: "bad", likes: "good", praise: "good" }[selection.stance];
  const topic = reason?.topic ?? selection.topic;
  const kinds = tone === "good" ? ["praise"] : tone ? ["problem", "request"] : ["problem", "request", "praise"];
  const related = commonest("reason", reasonsUnder(topic, ...kinds).filter((name) => name !== selection.reason), scope);
  const spellings = TARGETS.get(selection.target)?.spellings ?? [];
  const columns = [...REVIEWS.groups.keys()].filter((column) => !(`in ${column}` in selection || `not ${column}` in selection));
  const parts = [
    isShare && DATA.timeline && !selection.period && part("Share of reviews over time", shareChart(selection, estimatesFor(selection)?.trend, tone ?? "")),
    ...columns.map((column) => isShare && part(["By ", named(column)], sharesByGroup(selection, column))),
    topic && related.length > 0 && part(reason ? ["Also under ", named(topic)] : "Its reasons", expandable(related, 6, (shown) => el("ul", { className: "counted" }, reasonLinks(shown, scope)))),
    spellings.length > 1 && part("Written as", note(joined(spellings.map(named), ", "))),
  ].filter(Boolean);
  if (!parts.length) return null;
  // A narrow screen has no room beside the reviews, so there this starts closed.
  const open = matchMedia("(min-width: 861px)").matches;
  return el("details", { className: "breakdown", open }, el("summary", {}, "Break these down"), parts);
}

function sharesByGroup(selection, name) {
  const column = REVIEWS.groups.get(name);
  const [counts, bases] = [selection, baseOf(selection)].map((each) => countBy(each, column));
  const groups = column.names.map((group, at) => ({ name: group, count: counts[at], base: bases[at] })).filter(({ base }) => base > 0);
  const { isVersions } = DATA.comparisons.find((comparison) => comparison.name === name);
  const columns = [
    { title: isVersions ? "Version" : "Group", cell: (group) => named(group.name) },
    { title: "Reviews", cell: (group) => shareOf({ ...selection, ...inGroup(name, group.name) }, group.count, group.base) },
  ];
  return expandable(isVersions ? latestFirst(groups) : groups.sort((a, b) => b.count - a.count), 6, (shown) => table(columns, shown));
}

function setUpDialog() {
  const dialog = byId("dialog");
  const close = () => go(pageView());
  byId("close").onclick = close;
  dialog.onclose = () => {
    if (!dialog.open) close();
  };
  // A click on the backdrop closes the dialog, unless it ends a text selection or is the second of a double click.
  let pressed;
  dialog.onpointerdown = (event) => (pressed = event.target);
  dialog.onclick = ({ target, detail }) => {
    if (target === dialog && pressed === dialog && detail < 2) close();
  };
  // A double click on a count must not also press whatever the first click opened under the pointer.
  const ignoreSecondClick = (event) => {
    if (event.detail < 2) return;
    event.stopPropagation();
    event.preventDefault();
  };
  dialog.addEventListener("click", ignoreSecondClick, true);
}
