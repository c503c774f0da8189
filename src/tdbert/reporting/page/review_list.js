// A selection's reviews in full, with the words that matched highlighted.
"use strict";

// If the marked words start later than this, they are also quoted above the review, so that they are seen first.
const FAR_DOWN = 220;
const TONES = { criticism: "bad", praise: "good", mixed: "wish", neutral: "" };

/** Cut some characters wherever a span starts or ends, and wrap each piece in the spans that cover it, first outermost. */
function wrapSpans(characters, start, end, [layer, ...inner]) {
  if (!layer) return [characters.slice(start, end).join("")];
  const pieces = [];
  let at = start;
  for (const span of [...layer].sort((a, b) => a.start - b.start || b.end - a.end)) {
    const [first, last] = [Math.max(span.start, at), Math.min(span.end, end)];
    if (first >= last) continue;
    pieces.push(...wrapSpans(characters, at, first, inner), el(span.tag, span.properties, wrapSpans(characters, first, last, inner)));
    at = last;
  }
  return [...pieces, ...wrapSpans(characters, at, end, inner)];
}

function reviewItem(review, selection) {
  const { text, row, date, language } = HELD.get(review);
  const characters = [...text]; // Offsets count as Python does, in which an emoji is one character.
  const marks = marksFor(review, selection);
  const subject = subjectOf(selection);
  const sentimentOf = ({ opinion }) => sentimentsFor(subject).nameAt(opinion);
  const spans = (tag, properties, pairs) => pairs.map(([start, end]) => ({ start, end, tag, properties }));
  const statements = marks.flatMap((mark) => spans("mark", { className: TONES[sentimentOf(mark)] }, [[mark.start, mark.end]]));
  const hits = spans("span", { className: "hit" }, selection.words ? findSpans(characters, selection.words) : []);
  const targets = spans("b", {}, subject === "target" ? marks.map((mark) => [mark.targetStart, mark.targetEnd]) : []);
  const explained = spans("em", { title: "A word that drove the label" }, marks.flatMap((mark) => mark.explained ?? []));
  const whole = wrapSpans(characters, 0, characters.length, [statements, hits, targets, explained]);

  const [first] = [...(statements.length ? statements : hits)].sort((a, b) => a.start - b.start);
  const before = first ? characters.slice(0, first.start).join("") : "";
  const isFarDown = before.length + 40 * (before.split("\n").length - 1) > FAR_DOWN;
  const lead = isFarDown && el("p", { className: "lead", dir: "auto" }, el("q", {}, excerpt(characters, first, statements.length ? 0 : 50)));
  const facts = [
    subject !== "reason" && [...new Set(marks.map(sentimentOf))].map(capitalised).join(" and "),
    marks.length > 0 && marks.every((mark) => mark.isDoubtful) && "The model is unsure",
    REVIEWS.rating[review] !== null && ratingOf(review),
    date && (DATA.hasDays ? dayInWords(date) : periodName(REVIEWS.period.nameAt(review))),
    ...[...REVIEWS.groups].map(([name, column]) => `${name}: ${column.nameAt(review)}`),
    `row ${number(row)}`,
  ];
  const quote = el("blockquote", { dir: "auto", ...(language && { lang: language }) }, whole);
  return el("li", {}, lead, quote, note(joined(facts.filter(Boolean).map(named), " · ")));
}

function ratingOf(review) {
  const rating = REVIEWS.rating[review];
  return `${DATA.rating.column}: ${DATA.rating.isShare ? (rating ? "yes" : "no") : Number(rating.toFixed(2))}`;
}

/** A span's words with up to `reach` characters of their sentence on each side, cut between words. */
function excerpt(characters, { start, end }, reach) {
  const before = characters.slice(Math.max(start - reach, 0), start).join("").split(/[.!?]\s|[。！？\n]/);
  const after = characters.slice(end, end + reach).join("").split(/[.!?](?:\s|$)|[。！？\n]/);
  const head = reach && before.length === 1 && start > reach ? `…${before[0].replace(/^\S*\s/, "")}` : before.at(-1);
  const tail = reach && after.length === 1 && end + reach < characters.length ? `${after[0].replace(/\s\S*$/, "")}…` : after[0];
  return (head + characters.slice(start, end).join("") + tail).trim();
}

const closestMark = (review, selection) => marksFor(review, selection).sort((a, b) => b.closeness - a.closeness)[0];

/** The ways to order reviews. Each gives a review's place, and the lowest comes first. */
function ordersFor(selection) {
  const examples = REASONS.get(selection.reason)?.examples ?? [];
  const closeness = (review) => closestMark(review, selection)?.closeness ?? 0;
  const orders = new Map();
  if (selection.reason || selection.topic) orders.set("Clearest first", (review) => (examples.includes(review) ? examples.indexOf(review) - 100 : -closeness(review)));
  if (DATA.timeline) orders.set("Newest first", (review) => -Date.parse(HELD.get(review).date) || Number.MAX_VALUE);
  orders.set("As in the file", (review) => review);
  if (DATA.rating) orders.set("Lowest rating first", (review) => REVIEWS.rating[review] ?? Number.MAX_VALUE);
  return orders;
}

function heldInOrder(selection, placeOf = [...ordersFor(selection).values()][0]) {
  const placed = reviewsOf(selection).filter((review) => HELD.has(review)).map((review) => [placeOf(review), review]);
  return placed.sort((a, b) => a[0] - b[0]).map(([, review]) => review);
}

/** The words to quote for a selection: the report's own choice for a reason, or else the closest that the page holds. */
function quoteFor(selection) {
  const reason = REASONS.get(selection.reason);
  const [review] = reason && !isNarrowed(selection) ? reason.examples : heldInOrder(selection);
  if (reason && review === reason.examples[0]) return reason.quote;
  return review === undefined ? "" : excerpt([...HELD.get(review).text], closestMark(review, selection), 50);
}

function reviewList(selection) {
  const orders = ordersFor(selection);
  const items = new Map();
  const item = (review) => items.get(review) ?? items.set(review, reviewItem(review, selection)).get(review);
  const draw = (reviews) => el("ol", { className: "reviews" }, reviews.map(item));
  const list = el("div", { className: "review-list" });
  const show = (order) => fill(list, expandable(heldInOrder(selection, orders.get(order)), 50, draw, 500));
  const [first] = orders.keys();
  show(first);

  const [count, held] = [countOf(selection), reviewsOf(selection).filter((review) => HELD.has(review)).length];
  const sample = held < count && el("p", { className: "sample" }, `This page holds a sample: ${number(held)} of these ${number(count)}. ${DATA.rest}`);
  const order = held > 1 && orders.size > 1 && menu("Order", [...orders.keys()].map((name) => [name, name]), first, show);
  return el("div", {}, el("div", { className: "list-head" }, el("h3", {}, plural(count, "review")), order), sample, list);
}
