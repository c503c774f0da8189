// Finding words in texts, in any of their forms, and whatever their case and accents.
"use strict";

// These scripts have no spaces, or join small words to the next, so a term may lie anywhere in a word.
const JOINED_SCRIPTS = /[\p{sc=Han}\p{sc=Hiragana}\p{sc=Katakana}\p{sc=Thai}\p{sc=Hangul}\p{sc=Arabic}\p{sc=Hebrew}]/u;
const WORD_CHARACTER = "[\\p{sc=Latin}\\p{sc=Cyrillic}\\p{sc=Greek}\\p{N}]";
const WORD_FORMS = new Map();

function fold(text) {
  const unaccented = text.normalize("NFKD").replace(/[\u0300-\u036f]/g, "");
  return unaccented.toLowerCase().replace(/ς/g, "σ").replace(/[’‘ʼ`]/g, "'").replace(/[“”]/g, '"');
}

function learnWordForms(families) {
  for (const family of families) {
    const forms = family.map(fold);
    for (const form of forms) WORD_FORMS.set(form, [...(WORD_FORMS.get(form) ?? []), ...forms]);
  }
}

/** A form that no review has, such as "crashes", is taken for the known word that it extends. */
function formsOf(word) {
  const stems = [0, 1, 2, 3].map((cut) => word.slice(0, word.length - cut)).filter((stem) => stem === word || stem.length >= 4);
  const isUsed = () => [...HELD.values()].some((held) => wholeWords([[word]]).test(foldedText(held)));
  const known = stems.find((stem) => WORD_FORMS.has(stem));
  return known === word || (known && !isUsed()) ? WORD_FORMS.get(known) : [word];
}

const foldedText = (held) => (held.folded ??= fold(held.text));
const escapePattern = (text) => text.replace(/[\\^$.*+?()[\]{}|/]/g, "\\$&");

/** A pattern for some words in a row, each given by its forms. "Tea" is not in "steak" or "team". */
function wholeWords(words) {
  const edge = (character, look) => (/[\p{L}\p{N}]/u.test(character) && !JOINED_SCRIPTS.test(character) ? `(${look}${WORD_CHARACTER})` : "");
  const body = words.map((forms) => `(?:${forms.map(escapePattern).join("|")})`).join("[\\s-]+");
  return new RegExp(edge(words[0][0][0], "?<!") + body + edge(words.at(-1)[0].at(-1), "?!"), "u");
}

const searches = new Map();

/** Give a `pattern` for each word or "quoted phrase" that was typed, and the `reviews` that have them all. */
function searchFor(typed) {
  if (!searches.has(typed)) {
    const terms = (fold(typed).match(/"[^"]+"|[^\s"]+/g) ?? []).map((term) => term.match(/[^\s"]+/g)).filter(Boolean);
    const patterns = terms.map((words) => wholeWords(words.map(formsOf)));
    const isIn = (folded) => patterns.length > 0 && patterns.every((pattern) => pattern.test(folded));
    const reviews = new Set([...HELD.keys()].filter((review) => isIn(foldedText(HELD.get(review)))));
    searches.set(typed, { patterns, reviews, matches: (name) => isIn(fold(name)) });
  }
  return searches.get(typed);
}

/** Give the `[start, end]` of all that a search finds among a text's characters. */
function findSpans(characters, typed) {
  const folded = characters.map(fold);
  const origins = folded.flatMap((piece, at) => Array(piece.length).fill(at));
  const matches = searchFor(typed).patterns.flatMap((pattern) => [...folded.join("").matchAll(new RegExp(pattern, "gu"))]);
  return matches.map((match) => [origins[match.index], origins[match.index + match[0].length - 1] + 1]);
}
