// What the reader has chosen. It is kept in the address alone, so that it can be sent, reloaded and gone back to.
"use strict";

const view = () => new URLSearchParams(location.hash.slice(1));

/** Change some of the view, where an empty value removes one. With `replace`, Back skips the view as it was. */
function go(changes, replace = false) {
  const next = view();
  for (const [name, value] of Object.entries(changes)) value ? next.set(name, value) : next.delete(name);
  if (`${next}` === `${view()}`) return;
  try {
    history[replace ? "replaceState" : "pushState"](null, "", `#${next}`);
  } catch {
    location.hash = next; // A preview in a sandbox may not change the history.
  }
  drawView();
}

const drawn = new Map();

/** Draw a part of the page, unless it already shows these values. The rest keeps its focus and what was expanded. */
function redraw(part, values, draw) {
  if (drawn.get(part) === JSON.stringify(values)) return;
  drawn.set(part, JSON.stringify(values));
  draw();
}
