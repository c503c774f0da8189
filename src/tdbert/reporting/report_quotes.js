// Quotes, with what they are quoted for marked, and the search through them.
"use strict";

const [TARGET_MARK, EXPLANATION_MARK] = [0, 1]; // The third kind is an opinion.
const CONTEXT = 110;
const UNSPACED = /[\p{sc=Han}\p{sc=Hiragana}\p{sc=Katakana}\p{sc=Thai}]/u;

const plainLetters = (text) => text.normalize("NFKD").replace(/[\u0300-\u036f]/g, "").replace(/[’‘ʼ`]/g, "'").replace(/[“”]/g, '"');
const searchable = (text) => plainLetters(text).replace(/\s+/g, " ").toLowerCase();

/** A pattern for what was typed, as a word with any ending: "tea" is not in "steak" or "team". Or as a word's `start`. */
function searchPattern(typed, start = false) {
  const query = searchable(typed).trim();
  const escaped = query.replace(/[^\p{L}\p{N}\s]/gu, (sign) => (sign === "'" ? "['’‘ʼ`]" : `\\u{${sign.codePointAt(0).toString(16)}}`));
  const edge = /^[\p{L}\p{N}]/u.test(query) && !UNSPACED.test(query) ? "(?<![\\p{L}\\p{N}])" : "";
  const isWord = /\p{L}$/u.test(query) && !UNSPACED.test(query) && !(start && query.length > 3);
  return query && new RegExp(`${edge}(${escaped}${isWord ? "(?:s|es|d|l?ed|ing|ly|ers?)?(?!\\p{L})" : ""})`, "iu");
}

const withHits = (text, pattern) => (pattern ? text.split(pattern).map((piece, at) => (at % 2 ? el("span", { className: "hit" }, piece) : piece)) : [text]);

/** Keep one quote of each text. */
const distinct = (quotes) => quotes.filter(function (quote) { return !this.has(quote.text) && this.add(quote.text); }, new Set());

/** The letters from `first` to `stop`, marked. Offsets count as Python does, in which an emoji is one character. */
function marked(letters, first, stop, marks, pattern) {
  const edges = [...new Set([first, stop, ...marks.flatMap(([start, end]) => [start, end])])].filter((at) => at >= first && at <= stop);
  edges.sort((a, b) => a - b);
  return edges.slice(1).flatMap((end, at) => {
    const words = withHits(letters.slice(edges[at], end).join(""), pattern);
    const [, , verdict, kind] = marks.filter((mark) => mark[0] <= edges[at] && end <= mark[1]).sort((a, b) => a[3] - b[3])[0] ?? [];
    const className = VERDICTS[verdict];
    if (kind === TARGET_MARK) return el("mark", { className, title: className }, words);
    if (kind === EXPLANATION_MARK) return el("em", { className: `reason ${className}`, title: "A word that drove the label" }, words);
    return kind ? el("b", { className: `said ${className}`, title: className }, words) : words;
  });
}

/** The stretches of a text that lie around some spans, cut between words where it has any. */
function stretches(letters, spans, context) {
  const edge = (at, step) => {
    for (let moved = 0; moved < 20; moved++, at += step) if (!letters[at]?.trim()) break;
    return Math.min(Math.max(at, 0), letters.length);
  };
  const found = [];
  for (const [start, end] of [...spans].sort((a, b) => a[0] - b[0])) {
    const [first, stop] = [edge(start - context, -1), edge(end + context, 1)];
    if (found.length && first <= found.at(-1)[1]) found.at(-1)[1] = Math.max(stop, found.at(-1)[1]);
    else found.push([first, stop]);
  }
  return found.length ? found : [[0, edge(2 * context, 1)]];
}

/** A quote, cut to its `reason`, to what `pattern` finds or else to its marks, with a button that shows it whole. */
function quoteFigure(quote, { pattern, reason, context = CONTEXT, more } = {}) {
  const whole = DATA.texts[quote.text];
  const letters = [...whole];
  const hit = pattern ? whole.search(pattern) : -1;
  const own = quote.marks.filter((mark) => mark[4] === reason);
  const at = [...whole.slice(0, hit)].length;
  const parts = stretches(letters, hit >= 0 ? [[at, at + 1]] : own.length ? own : quote.marks, context);
  const isCut = parts.length > 1 || parts[0][0] > 0 || parts[0][1] < letters.length;
  const text = el("blockquote", { dir: "auto" });
  const button = isCut && link("", () => show(button.ariaExpanded !== "true"));
  const show = (isWhole) => {
    const shown = isWhole ? [[0, letters.length]] : parts;
    const pieces = shown.flatMap(([first, stop]) => [first > 0 ? " … " : "", ...marked(letters, first, stop, quote.marks, pattern)]);
    text.replaceChildren(...pieces, shown.at(-1)[1] < letters.length ? " …" : "");
    text.className = isWhole ? "whole" : "";
    if (button) Object.assign(button, { ariaExpanded: isWhole, textContent: isWhole ? "Show less" : "Show all" });
  };
  show(false);
  const name = VERDICTS[own[0]?.[2] ?? quote.verdict];
  const facts = [quote.doubtful && "doubtful", GROUP_NAMES.get(quote.group), quote.date, `row ${number(quote.row)}`];
  const caption = el("figcaption", { className: "note" }, more, el("span", {}, sign(), capital(name)), facts.map((fact) => fact && el("bdi", {}, fact)), button);
  return el("figure", { className: name }, text, caption);
}

/** The quotes of a target in a group that give a reason. */
function quotesFor(target, group, reason) {
  const gives = (quote) => quote.target === target && quote.marks.some((mark) => mark[4] === reason);
  return distinct(DATA.quotes.filter((quote) => gives(quote) && (group === ALL || quote.group === group)));
}

/** A target's quotes: those of a reason, of a verdict, or of all verdicts in proportion. */
function quoteList(row, verdict, said, isPrinted) {
  const inScope = (quote) => (row.group === ALL ? !quote.extra : quote.group === row.group);
  let quotes = DATA.quotes.filter((quote) => quote.target === row.target && inScope(quote));
  const seen = [0, 0, 0, 0];
  const turns = new Map(quotes.map((quote) => [quote, (seen[quote.verdict]++ + 0.5) / row[VERDICTS[quote.verdict]]]));
  quotes.sort((a, b) => turns.get(a) - turns.get(b));
  quotes = said ? quotesFor(row.target, row.group, said.reason) : distinct(quotes.filter((quote) => !verdict || VERDICTS[quote.verdict] === verdict));
  const total = said?.reviews ?? row[verdict] ?? row.reviews;
  const which = said ? ` that say “${DATA.reasons[said.reason]}”` : "";
  const count = `${number(quotes.length)} of ${plural(total, "review")}${which}${quotes.length < total ? ", drawn at random, and each text once" : ""}.`;
  const list = paged(el("div", { className: "stack" }), quotes, (shown) => shown.map((quote) => quoteFigure(quote, { reason: said?.reason })), 6, isPrinted ? Infinity : 6);
  return [el("p", { className: "note", role: "status" }, count), list];
}
