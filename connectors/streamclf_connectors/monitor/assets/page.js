// Shows the view that is built into a report, or keeps fetching one from the server.
"use strict";

const POLL_MILLISECONDS = 1000;
const PATIENCE_MILLISECONDS = 5000;
const LONGEST_PRESS_MILLISECONDS = 3000;
const LIVE_CLASS_ROWS = 100; // Laying out a thousand would take half of every second.

let view = JSON.parse(byId("view").textContent);
const isReport = view !== null;
const hidden = new Set();
const classTable = { order: "labels", reversed: false, opened: new Set(), search: "", limit: isReport ? Infinity : LIVE_CLASS_ROWS };
let answeredAt = null;
let pressedUntil = 0;

const flip = (set, name) => set.delete(name) || set.add(name);

const ACTIONS = {
  toggle: (name) => flip(hidden, name),
  open: (name) => flip(classTable.opened, name),
  sort: (order) => Object.assign(classTable, { order, reversed: order === classTable.order && !classTable.reversed }),
};

addEventListener("click", ({ target }) => {
  const pressed = target.closest("button[data-action]");
  if (!pressed) return;
  ACTIONS[pressed.dataset.action](pressed.value);
  show(pressed.dataset.action === "sort");
});
byId("class-search").addEventListener("input", ({ target }) => {
  classTable.search = target.value;
  showClasses(view.figures, view.examples, classTable, true);
});
// Nothing may move under a pointer that is down. A press whose end is never seen must not stop the page.
addEventListener("pointerdown", ({ button }) => { pressedUntil = button ? 0 : performance.now() + LONGEST_PRESS_MILLISECONDS; });
for (const end of ["pointerup", "pointercancel", "blur"]) addEventListener(end, () => { pressedUntil = 0; });

function showState(text, tone) {
  fill("state", printable(text));
  byId("state").className = tone;
}

// With a cause, the whole page is greyed under a banner that stays in view.
function showStale(cause) {
  document.body.classList.toggle("stale", Boolean(cause));
  byId("stale").hidden = !cause;
  fill("stale", cause);
}

function show(reorder = false) {
  const { figures } = view;
  const title = view.title === "streamclf" ? "" : printable(view.title);
  document.title = title ? `streamclf: ${title}` : "streamclf";
  fill("title", title);
  showLink(byId("review-link"), view.review_link);
  showNotices(view);
  document.querySelector("main").hidden = !figures;
  if (!figures) return;

  const { classes, scored } = figures.by_class;
  // A learner behind scorers answers nothing, and a scorer gets no labels.
  document.body.classList.toggle("no-documents", !figures.documents && figures.judged > 0);
  document.body.classList.toggle("scorer", view.is_scorer);
  fill("estimate-name", `Estimated ${errorWord(figures)}`);
  fill("rolling-name", `${capitalized(errorWord(figures))} on labels`);
  fill("estimate-note", `over the last ${whole(figures.window)} documents`);
  fill("routable-note", isReport ? "of all documents" : "of recent documents");
  fill("rolling-note", `over the last ${whole(figures.window)} labels`);
  fill("classes-note", `${whole(classes.length)} in ${isReport ? "" : "the last "}` +
    `${counted(scored, "labelled document", "labelled documents")}; pick one for its confusions`);
  fill("calibration-note", figures.calibration_error == null ? "" : `off by ${percent(figures.calibration_error)} on average`);

  showTiles(view);
  showLearners(figures, hidden);
  showRoutable(figures.traffic);
  showReviewReasons(figures);
  showSegments(figures, isReport);
  showRules(figures);
  showConfusions(figures.by_class);
  showClasses(figures, view.examples, classTable, reorder);

  showTeacher(view);

  // The tables come first, since they decide how much room the charts have.
  drawEstimate(figures);
  drawInput(figures);
  if (!view.is_scorer) drawErrors("rolling", figures, "rolling", hidden);
  drawThroughput(view);
  if (isReport) {
    drawErrors("learning", figures, "total", hidden);
    drawCalibration(figures);
    drawCoverage(figures);
    showTerms(view.terms, figures.by_class);
  }
}

async function fetchView() {
  const response = await fetch("view.json", { signal: AbortSignal.timeout(PATIENCE_MILLISECONDS) });
  const fetched = await response.json();
  // A gateway may answer in the process's place, even with JSON and a 200.
  if (!response.ok || !fetched.health) throw new Error("not the process");
  return fetched;
}

async function poll() {
  try {
    view = await fetchView();
    answeredAt = Date.now();
  } catch {
    const age = view?.figures && view.age + (Date.now() - answeredAt) / 1000;
    showState("no answer from the process", "bad");
    showStale(`The process does not answer.${age ? ` These figures are ${duration(age)} old.` : ""}`);
    return;
  } finally {
    setTimeout(poll, POLL_MILLISECONDS);
  }
  if (performance.now() < pressedUntil) return;
  const { alive, ready, detail } = view.health;
  const stale = view.age > STALE_SECONDS;
  showState(detail, !alive ? "bad" : ready && !stale ? "good" : "warn");
  showStale(stale ? `These figures are ${duration(view.age)} old: the process has finished no batch since.` : "");
  show();
}

matchMedia("(prefers-color-scheme: dark)").addEventListener("change", () => view && show());

if (isReport) {
  document.body.classList.add("report");
  fill("state", `took ${view.seconds.toFixed(1)} s`);
  show();
} else {
  poll();
}
