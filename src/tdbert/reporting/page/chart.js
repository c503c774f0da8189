// Charts of a share or a mean by period, each with its table.
"use strict";

const CHARTED_PERIODS = 120;
// With more periods than this, only the first and the last are labelled.
const NAMED_PERIODS = 4;
// A period with fewer reviews is drawn pale, and does not set the scale.
const FEW_REVIEWS = 20;

function svg(tag, attributes, ...children) {
  const element = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, value);
  element.append(...children);
  return element;
}

/** The share of each period's reviews that are in a selection. */
function shareChart(selection, trend, tone) {
  const [counts, bases] = [selection, baseOf(selection)].map((each) => countBy(each, REVIEWS.period));
  const points = REVIEWS.period.names.map((period, at) => ({ period, count: counts[at], base: bases[at], value: counts[at] / bases[at] }));
  const solid = points.filter(({ base }) => base >= FEW_REVIEWS);
  const values = [...(solid.length > 1 ? solid : points), ...(trend?.stretches ?? [])].map(({ value }) => value || 0);
  const top = [0.02, 0.04, 0.1, 0.2, 0.3, 0.4, 0.6, 0.8, 1].find((limit) => values.every((value) => value <= limit));
  const column = { title: "Reviews", cell: ({ period, count, base }) => shareOf({ ...selection, period }, count, base) };
  return chart(points, { bottom: 0, top, inWords: percent, trend, tone, column, selection });
}

/** The mean rating of each period's reviews. */
function ratingChart(scope, trend) {
  const byPeriod = REVIEWS.period.names.map(() => []);
  for (const review of reviewsOf(scope)) byPeriod[REVIEWS.period.codes[review]]?.push(review);
  const points = byPeriod.map(meanRating).map(({ rated, mean }, at) => ({ period: REVIEWS.period.names[at], base: rated, value: mean }));
  const ratings = [...new Set(REVIEWS.rating)].filter((rating) => rating !== null).sort((a, b) => a - b);
  const column = { title: ratingTitle(), cell: ({ base, value }) => [ratingInWords(value), small(` in ${plural(base, "rating")}`)] };
  const inWords = (value) => (DATA.rating.isShare ? percent(value) : String(Number(value.toFixed(2))));
  return chart(points, { bottom: Math.min(ratings[0], ratings.at(-1) - 1), top: ratings.at(-1), inWords, trend, tone: "", column, selection: scope });
}

/** Draw a bar for each period, and for a clear change a line over each of the two stretches that it compares. */
function chart(allPoints, { bottom, top, inWords, trend, tone, column, selection }) {
  const points = allPoints.slice(-CHARTED_PERIODS);
  const height = (value) => 100 * Math.min((value - bottom) / (top - bottom), 1);
  const bars = points.flatMap(({ period, base, value }, at) => {
    if (!base) return [];
    const shape = { x: at + 0.14, width: 0.72, y: 100 - height(value), height: height(value), class: base < FEW_REVIEWS ? "few" : "" };
    const element = svg("rect", shape, svg("title", {}, `${periodName(period)}: ${inWords(value)}, ${plural(base, "review")} in all`));
    element.onclick = () => go(viewOpening({ ...selection, period }));
    return element;
  });
  const levels = (trend?.isClear ? trend.stretches : []).map(({ first, last, value }) => {
    const y = 100 - height(value);
    return svg("line", { class: "level", x1: positionOf(first, points), x2: positionOf(last, points, true), y1: y, y2: y });
  });
  const grid = [0, 50, 100].map((y) => svg("line", { x1: 0, x2: points.length, y1: y, y2: y }));
  const plot = svg("svg", { viewBox: `0 0 ${points.length} 100`, preserveAspectRatio: "none" }, ...grid, ...bars, ...levels);
  const labels = (className, texts) => el("div", { className }, texts.map((text) => el("span", {}, text)));
  const isEachNamed = points.length <= NAMED_PERIODS;
  const ends = (isEachNamed ? points : [points[0], points.at(-1)]).map(({ period }) => periodName(period).replace("the week of ", ""));
  const picture = el(
    "div",
    { className: `plot ${tone}`, role: "img", ariaLabel: `A bar for each ${DATA.timeline.period}. The table below has the figures.` },
    labels("ticks", [top, (top + bottom) / 2, bottom].map(inWords)),
    plot,
    labels(isEachNamed ? "ends each" : "ends", ends),
  );
  const key = [
    levels.length > 0 && "The lines are the two stretches compared.",
    points.some(({ base }) => base && base < FEW_REVIEWS) && `Pale bars have under ${FEW_REVIEWS} reviews.`,
    points.some(({ value }) => value > top) && `Those above ${inWords(top)} are cut off.`,
    points.length < allPoints.length && `These are the last ${points.length} ${DATA.timeline.period}s.`,
  ];
  const periods = { title: capitalised(DATA.timeline.period), cell: ({ period }) => capitalised(periodName(period)) };
  const figures = disclosure(`Table by ${DATA.timeline.period}`, () => table([periods, column], allPoints.filter(({ base }) => base)));
  return el("figure", { className: "timeline" }, picture, key.some(Boolean) && note(joined(key, " ")), figures);
}

/** Where a day lies along the bars. A stretch that ends on a period's first day takes in that whole bar. */
function positionOf(day, points, isEnd = false) {
  const at = points.findLastIndex(({ period }) => period <= day);
  if (at < 0) return 0;
  if (at === points.length - 1 || points[at].period === day) return isEnd ? at + 1 : at;
  const [start, next] = [points[at], points[at + 1]].map(({ period }) => Date.parse(period));
  return at + (Date.parse(day) - start) / (next - start);
}
