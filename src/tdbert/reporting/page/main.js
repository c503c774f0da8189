// Draws the view that the URL describes. The controls only change the URL.
"use strict";

const TYPING_PAUSE = 250;
const groupMenus = new Map();
const drawn = new Map();

/** Draw a part of the page, unless it already shows this state. The rest keeps its focus and what was expanded. */
function redraw(part, state, draw) {
  if (drawn.get(part) === JSON.stringify(state)) return;
  drawn.set(part, JSON.stringify(state));
  draw();
}

function drawView() {
  const scope = chosenGroups();
  const words = currentView().search?.trim() ?? "";
  for (const [column, select] of groupMenus) select.value = scope[`in ${column}`] ?? "";
  redraw("search box", words, () => {
    if (byId("search").value.trim() !== words) byId("search").value = words;
  });
  redraw("opening", [scope, words], () => drawOpening(scope));
  byId("results").hidden = !words;
  byId("sections").hidden = Boolean(words);
  byId("page").classList.toggle("searching", Boolean(words));
  if (words) redraw("results", [scope, words], () => drawResults(words, scope));
  else redraw("sections", scope, () => drawSections(scope));
  redraw("dialog", openSelection(), () => drawDialog(openSelection()));
}

function drawSections(scope) {
  drawOverview(scope);
  if (DATA.timeline) drawTrends(scope);
  drawComparisons(scope);
  drawTopics(scope);
  drawTargets(scope);
}

function setUpControls() {
  for (const { name: column, isVersions, groups } of DATA.comparisons) {
    const sorted = isVersions ? latestFirst(groups) : [...groups].sort((a, b) => a.name.localeCompare(b.name, "en", { numeric: true }));
    const label = menu(named(column), [["", "All"], ...sorted.map(({ name }) => [name, name])], "", (name) => choose(`by ${column}`, name));
    groupMenus.set(column, label.querySelector("select"));
    byId("search-form").before(label);
  }
  let timer;
  const search = () => {
    clearTimeout(timer);
    choose("search", byId("search").value.trim(), "search" in currentView());
  };
  byId("search").oninput = () => {
    clearTimeout(timer);
    timer = setTimeout(search, TYPING_PAUSE);
  };
  byId("search-form").onsubmit = (event) => {
    event.preventDefault();
    search();
  };
  byId("controls").hidden = false;
}

/** Expand the visible list of reviews before printing, since paper has no "Show more" button. */
function showAllReviews() {
  const part = byId("dialog").open ? byId("dialog") : byId("results");
  if (!part.hidden) part.querySelector(".review-list > .expandable")?.show(Infinity);
}

loadTables().then(() => {
  setUpControls();
  setUpDialog();
  for (const event of ["hashchange", "popstate"]) addEventListener(event, drawView);
  addEventListener("beforeprint", showAllReviews);
  drawView();
  byId("page").ariaBusy = null;
});
