// What the reader has chosen. It is kept only in the URL's fragment, so that links, reloading and Back work.
//
// "search" and "by COLUMN" are for the whole page. With "open", all other keys are the selection in the dialog.
"use strict";

const currentView = () => Object.fromEntries(new URLSearchParams(location.hash.slice(1)));
const isPageKey = (key) => key === "search" || key.startsWith("by ");
const pageView = () => Object.fromEntries(Object.entries(currentView()).filter(([key]) => isPageKey(key)));
const addressOf = (view) => `#${new URLSearchParams(view)}`;
const viewOpening = (selection) => ({ ...pageView(), open: "reviews", ...selection });

/** The groups to which the page is narrowed, as a selection. */
function chosenGroups() {
  const view = currentView();
  const chosen = [...REVIEWS.groups].filter(([name, column]) => column.codeOf.has(view[`by ${name}`]));
  return Object.assign({}, ...chosen.map(([name]) => inGroup(name, view[`by ${name}`])));
}

/** The selection that the dialog shows, unless there is none, or it names what this report lacks. */
function openSelection() {
  const view = currentView();
  const selection = without(view, "open", ...Object.keys(pageView()));
  const subject = subjectOf(selection);
  const isKnown = !subject || OPINIONS[subject].codeOf.has(selection[subject]);
  return view.open && isKnown && (subject !== "reason" || REASONS.has(selection.reason)) ? selection : null;
}

/** Show another view. With `replaces`, it takes the current view's place in the history. */
function go(view, replaces = false) {
  if (addressOf(view) === addressOf(currentView())) return;
  try {
    history[replaces ? "replaceState" : "pushState"](null, "", addressOf(view));
  } catch {
    location.hash = addressOf(view); // A preview in a sandbox may not change the history.
  }
  drawView();
}

/** Change one choice for the whole page. An empty value removes it. */
function choose(key, value, replaces = false) {
  go(value ? { ...pageView(), [key]: value } : without(pageView(), key), replaces);
}
