// A section for each column of groups: the clear differences, the groups, and one group against another.
"use strict";

/** The reviews with a reason, or for `null` with any complaint. */
const measured = (reason) => (reason === null ? { stance: "complaints" } : { reason });
/** The reviews of the group `against`, or for `null` of all groups but `group`. */
const otherSide = (column, group, against) => (against === null ? outsideGroup(column, group) : inGroup(column, against));
const fractionOf = (selection) => countOf(selection) / countOf(baseOf(selection));

function drawComparisons(scope) {
  byId("comparisons").hidden = !DATA.comparisons.length;
  fill(byId("comparisons"), DATA.comparisons.map((comparison) => comparisonCard(comparison, scope)));
}

function comparisonCard(comparison, scope) {
  const { name, isVersions, groups } = comparison;
  const method = isVersions ? "Each version is compared with the one before." : "Each group is compared with the rest.";
  return el(
    "section",
    { className: "card stack comparison" },
    el("h2", {}, "By ", named(name)),
    note(method, isNarrowed(scope) && " This section covers all reviews, whichever group is chosen."),
    groups.length > 1 && differenceList(comparison),
    groupTable(comparison),
    groups.length > 1 && disclosure(isVersions ? "Compare two versions" : "Compare one group with another", () => pairComparison(comparison)),
  );
}

function differenceList({ name: column, differences }) {
  const item = ({ group, against, reason }) => {
    const [one, other] = [inGroup(column, group), otherSide(column, group, against)].map((side) => ({ ...side, ...measured(reason) }));
    const isMore = fractionOf(one) > fractionOf(other);
    const isGood = isMore === (REASONS.get(reason)?.kind === "praise");
    const amount = el("span", { className: `badge ${isGood ? "good" : "bad"}` }, isMore ? "more" : "fewer");
    const what = reason === null ? [" have a complaint"] : [" say ", nameLink(one)];
    const figures = [shareOf(one), ", against ", shareOf(other), " in ", named(against ?? "the rest")];
    return el("li", {}, el("span", {}, "In ", el("b", {}, named(group)), ", ", amount, what), " ", el("span", { className: "figures" }, figures));
  };
  if (!differences.length) return el("p", {}, "No difference is clear.");
  return expandable(differences, 6, (shown) => el("ul", { className: "differences" }, shown.map(item)));
}

function groupTable({ name: column, isVersions, groups }) {
  const commonestProblem = ({ name }) => {
    const [top] = commonest("reason", reasonNames("problem"), inGroup(column, name));
    const selection = top && { ...inGroup(column, name), reason: top.name };
    return top?.count > 1 ? [nameLink(selection), " ", countLink(selection)] : small("None repeats");
  };
  const share = (stance) => (group) => shareOf({ ...inGroup(column, group.name), stance });
  const columns = [
    { title: isVersions ? "Version, latest first" : "Group", cell: ({ name }) => named(name) },
    { title: "Reviews", cell: ({ name }) => countLink(inGroup(column, name)) },
    { title: "With a complaint", cell: share("complaints") },
    groups.some(({ trend }) => trend?.isClear) && { title: "Trend of complaints", cell: ({ trend }) => trend && datedTrend(trend, -1) },
    { title: "With praise", cell: share("likes") },
    DATA.rating && { title: ratingTitle(), cell: ({ meanRating }) => (meanRating === null ? "–" : ratingInWords(meanRating)) },
    reasonNames("problem").length > 0 && { title: "Commonest problem", isText: true, cell: commonestProblem },
  ];
  return expandable(isVersions ? latestFirst(groups) : groups, 10, (shown) => table(columns, shown), 40);
}

/** Versions come in order, and then any groups that are no version, such as the blank one. */
function latestFirst(groups) {
  const isVersion = ({ name }) => /\d/.test(name);
  return [...groups.filter(isVersion).reverse(), ...groups.filter((group) => !isVersion(group))];
}

function pairComparison(comparison) {
  const names = (comparison.isVersions ? latestFirst(comparison.groups) : comparison.groups).map(({ name }) => name);
  const options = names.map((name) => [name, name]);
  const pair = { group: names[0], against: names[1] };
  const result = el("div", { className: "stack pair" });
  const draw = (changes) => fill(result, pairTable(comparison, Object.assign(pair, changes)));
  draw({});
  const menus = [
    menu("Compare", options, pair.group, (group) => draw({ group })),
    menu("with", [["", "all the rest"], ...options], pair.against, (against) => draw({ against: against || null })),
  ];
  return el("div", { className: "stack" }, el("div", { className: "controls" }, menus), result);
}

function pairTable({ name: column, differences, pairDifferences, paired, isVersions }, { group, against }) {
  if (group === against) return note("Choose two different groups.");
  const sides = [inGroup(column, group), otherSide(column, group, against)];
  const isOfPair = (each) => (each.group === group && each.against === against) || (each.group === against && each.against === group);
  const clear = new Set([...differences, ...pairDifferences].filter(isOfPair).map(({ reason }) => reason));
  const bases = sides.map(countOf);
  const rowOf = (reason) => {
    const counts = sides.map((side) => countOf({ ...side, ...measured(reason) }));
    return { reason, counts, gap: Math.abs(counts[0] / bases[0] - counts[1] / bases[1]), isClear: clear.has(reason) };
  };
  const rows = [...REASONS.keys()].map(rowOf).filter(({ counts }) => counts[0] + counts[1] > 0);
  rows.sort((a, b) => b.isClear - a.isClear || b.gap - a.gap);
  const title = ({ reason, isClear }) => [
    reason === null ? "Any complaint" : named(reason),
    " ",
    reason !== null && small(REASONS.get(reason).kind),
    " ",
    isClear && el("span", { className: "badge" }, "Clear difference"),
  ];
  const columns = [group, against ?? "The rest"].map((name, at) => ({
    title: name,
    cell: ({ reason, counts }) => shareOf({ ...sides[at], ...measured(reason) }, counts[at], bases[at]),
  }));
  const isTested = clear.size > 0 || (against === null ? !isVersions && paired.includes(group) : [group, against].every((name) => paired.includes(name)));
  const caution = isTested ? "A difference that is not marked as clear may be chance." : "These differences may be chance: only the largest groups are tested against each other.";
  return [note(`The largest differences come first. ${caution}`), expandable([rowOf(null), ...rows], 11, (shown) => table([{ title: "What reviews say", cell: title }, ...columns], shown))];
}
