// The tables of reviews and opinions, which packing.py packed. A review or an opinion is its position in its table.
"use strict";

const REASONS = new Map(DATA.reasons.map((reason) => [reason.name, reason]));
const TOPICS = new Map(DATA.topics.map((topic) => [topic.name, topic]));
const TARGETS = new Map(DATA.targets.map((target) => [target.name, target]));

/** Columns for all reviews and all opinions, once `loadTables` has finished. */
const REVIEWS = {};
const OPINIONS = {};
/** The reviews whose texts the page holds, each with its `row`, `text`, `date`, `language` and `marks`. */
const HELD = new Map();

/** A column of names, stored as codes. */
class Categories {
  constructor({ names, codes }) {
    this.names = names;
    this.codes = codes;
    this.codeOf = new Map(names.map((name, code) => [name, code]));
  }

  nameAt(position) {
    return this.names[this.codes[position]];
  }

  positionsOf(name) {
    if (!this.positions) {
      this.positions = this.names.map(() => []);
      this.codes.forEach((code, position) => this.positions[code]?.push(position));
    }
    return this.positions[this.codeOf.get(name)] ?? [];
  }
}

async function unpack(packed) {
  const binary = atob(packed);
  const bytes = new Uint8Array(binary.length);
  for (let at = 0; at < binary.length; at++) bytes[at] = binary.charCodeAt(at);
  return new Response(new Response(bytes).body.pipeThrough(new DecompressionStream("gzip"))).json();
}

async function loadTables() {
  const [counts, texts] = await Promise.all([unpack(DATA.counts), unpack(DATA.texts)]);
  const { rating, period, groups } = counts.reviews;
  REVIEWS.all = [...rating.keys()];
  REVIEWS.rating = rating;
  REVIEWS.period = new Categories(period);
  REVIEWS.groups = new Map(groups.map(([name, column]) => [name, new Categories(column)]));

  const { review, ...named } = counts.opinions;
  OPINIONS.all = [...review.keys()];
  OPINIONS.review = review;
  for (const [name, column] of Object.entries(named)) OPINIONS[name] = new Categories(column);

  holdTexts(texts.reviews, texts.opinions);
  learnWordForms(texts.wordForms);
}

function holdTexts({ review, row, text, date, language }, marks) {
  review.forEach((id, at) => HELD.set(id, { row: row[at], text: text[at], date: date[at], language: language[at], marks: [] }));
  const opinions = OPINIONS.all.filter((opinion) => HELD.has(OPINIONS.review[opinion]));
  opinions.forEach((opinion, at) => {
    HELD.get(OPINIONS.review[opinion]).marks.push({
      opinion,
      start: marks.start[at],
      end: marks.end[at],
      targetStart: marks.target_start[at],
      targetEnd: marks.target_end[at],
      explained: marks.explained[at],
      isDoubtful: marks.doubtful[at],
      closeness: marks.closeness[at] ?? 0,
    });
  });
}

const isSample = () => HELD.size < REVIEWS.all.length;
