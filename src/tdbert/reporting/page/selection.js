// Which reviews a count stands for. The count and the list that it opens both come from one selection.
//
// A selection is an object of strings, so that it fits in the address. Every key is optional:
//   reason, topic or target    the name of what the reviews speak of
//   stance                     a key of STANCES: what they say of that, or else of anything
//   "in COLUMN", "not COLUMN"  their group, or the one group that is left out
//   period                     the first day of their period
//   words                      a search
"use strict";

const SUBJECTS = ["reason", "topic", "target"];
// Bit flags, so that a review's opinions can be combined with |.
const [COMPLAINS, LIKES] = [1, 2];
const FEELINGS = { criticism: COMPLAINS, praise: LIKES, mixed: COMPLAINS | LIKES, neutral: 0 };
const STANCES = new Map([
  ["complaints", { label: "Complaints", has: (feeling) => feeling & COMPLAINS }],
  ["likes", { label: "Praise", has: (feeling) => feeling & LIKES }],
  ["criticism", { label: "Criticism", has: (feeling) => feeling === COMPLAINS }],
  ["praise", { label: "Praise", has: (feeling) => feeling === LIKES }],
  ["mixed", { label: "Mixed", has: (feeling) => feeling === (COMPLAINS | LIKES) }],
  ["neutral", { label: "Neutral", has: (feeling) => feeling === 0 }],
]);

const subjectOf = (selection) => SUBJECTS.find((subject) => subject in selection);
const inGroup = (column, name) => ({ [`in ${column}`]: name });
const outsideGroup = (column, name) => ({ [`not ${column}`]: name });
const without = (selection, ...keys) => Object.fromEntries(Object.entries(selection).filter(([key]) => !keys.includes(key)));
/** The denominator of a selection's share: the reviews of the same groups and period. */
const baseOf = (selection) => without(selection, ...SUBJECTS, "stance", "words");
/** A target has a label of its own, which may differ from that of an opinion on it. */
const sentimentsFor = (subject) => (subject === "target" ? OPINIONS.target_sentiment : OPINIONS.sentiment);

/** Give a test of whether a review is in a selection's groups, period and search. */
function scopeTest(selection) {
  const tests = [];
  const require = (column, name, isWanted) => {
    const code = column.codeOf.get(name);
    if (name !== undefined) tests.push((review) => (column.codes[review] === code) === isWanted);
  };
  require(REVIEWS.period, selection.period, true);
  for (const [name, column] of REVIEWS.groups) {
    require(column, selection[`in ${name}`], true);
    require(column, selection[`not ${name}`], false);
  }
  if (selection.words) {
    const found = searchFor(selection.words).reviews;
    tests.push((review) => found.has(review));
  }
  return (review) => tests.every((test) => test(review));
}

/** Give the reviews whose `opinions`, taken together, have this stance. The opinions must be sorted by review. */
function reviewsTaking(stance, opinions, sentiments) {
  const feelingOf = sentiments.names.map((name) => FEELINGS[name]);
  const reviews = [];
  let feeling = 0;
  opinions.forEach((opinion, at) => {
    feeling |= feelingOf[sentiments.codes[opinion]];
    if (OPINIONS.review[opinions[at + 1]] === OPINIONS.review[opinion]) return;
    if (!stance || stance.has(feeling)) reviews.push(OPINIONS.review[opinion]);
    feeling = 0;
  });
  return reviews;
}

const unscopedReviews = new Map();

function reviewsOf(selection, isInScope = scopeTest(selection)) {
  const subject = subjectOf(selection);
  const stance = STANCES.get(selection.stance);
  if (!subject && !stance) return REVIEWS.all.filter(isInScope);
  const key = JSON.stringify([subject, selection[subject], selection.stance]);
  if (!unscopedReviews.has(key)) {
    const opinions = subject ? OPINIONS[subject].positionsOf(selection[subject]) : OPINIONS.all;
    unscopedReviews.set(key, reviewsTaking(stance, opinions, sentimentsFor(subject)));
  }
  return unscopedReviews.get(key).filter(isInScope);
}

const knownCounts = new Map();

function countOf(selection) {
  const key = JSON.stringify(selection);
  if (!knownCounts.has(key)) knownCounts.set(key, reviewsOf(selection).length);
  return knownCounts.get(key);
}

/** Count a selection's reviews for each name of a column of reviews, in the order of its names. */
function countBy(selection, column) {
  const counts = column.names.map(() => 0);
  for (const review of reviewsOf(selection)) if (column.codes[review] !== null) counts[column.codes[review]]++;
  return counts;
}

/** Give the `name` and `count` of those reasons, topics or targets that a selection's reviews have, commonest first. */
function commonest(subject, names, selection) {
  const isInScope = scopeTest(selection);
  const counted = names.map((name) => ({ name, count: reviewsOf({ ...selection, [subject]: name }, isInScope).length }));
  return counted.filter(({ count }) => count > 0).sort((a, b) => b.count - a.count);
}

const reasonNames = (...kinds) => DATA.reasons.filter(({ kind }) => kinds.includes(kind)).map(({ name }) => name);

function meanRating(reviews) {
  const ratings = reviews.map((review) => REVIEWS.rating[review]).filter((rating) => rating !== null);
  return { rated: ratings.length, mean: ratings.reduce((sum, rating) => sum + rating, 0) / ratings.length };
}

/** Give the marks of the opinions for which a held review is in a selection. */
function marksFor(review, selection) {
  const subject = subjectOf(selection);
  const wanted = { complaints: COMPLAINS, likes: LIKES }[selection.stance];
  if (!subject && !wanted) return [];
  return HELD.get(review).marks.filter(({ opinion }) => {
    const isOnSubject = !subject || OPINIONS[subject].nameAt(opinion) === selection[subject];
    return isOnSubject && (!wanted || FEELINGS[sentimentsFor(subject).nameAt(opinion)] & wanted);
  });
}
