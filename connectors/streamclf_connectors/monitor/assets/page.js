// Shows the view that is built into a report, or keeps fetching one from the server.
"use strict";

const POLL_MILLISECONDS = 1000;
const PATIENCE_MILLISECONDS = 5000;

let view = JSON.parse(byId("view").textContent);
const isReport = view !== null;
const hidden = new Set();
const classTable = { order: "labels", reversed: false, opened: new Set() };
let answeredAt = null;
let pressing = false;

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
// Nothing may move under a pointer that is down.
addEventListener("pointerdown", ({ button }) => { pressing = button === 0; });
for (const end of ["pointerup", "pointercancel", "blur"]) addEventListener(end, () => { pressing = false; });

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

function notice({ figures }) {
  if (!figures) return "No figures yet. They appear once this process starts to read its input.";
  const { traffic } = figures;
  if (isReport && figures.order_gives_labels_away) {
    const error = percent(figures.baselines["previous-label"].error_rate);
    return `The order of this stream gives its labels away: repeating the previous label is wrong only ${error} ` +
      "of the time. For an error that means something, replay it with --shuffle.";
  }
  const changed = traffic.excess_novel_share > MANY_NOVEL &&
    `The input has changed: at least ${percent(traffic.excess_novel_share)} of the latest documents are unlike the examples.`;
  const unlabelled = traffic.documents_since_label >= figures.window &&
    `No label has come for ${whole(traffic.documents_since_label)} documents, so the figures that rest on labels are old.`;
  const complaints = figures.only_mistakes_labelled &&
    "Labels seem to come for wrong answers alone, so the error on labels reads too high. See --assume-correct-after.";
  return [changed, unlabelled, complaints].filter(Boolean).join(" ");
}

function show(reorder = false) {
  const { figures } = view;
  const title = view.title === "streamclf" ? "" : printable(view.title);
  document.title = title ? `streamclf: ${title}` : "streamclf";
  fill("title", title);
  showLink(byId("review-link"), view.review_link);
  fill("notice", notice(view));
  byId("notice").hidden = !notice(view);
  document.querySelector("main").hidden = !figures;
  if (!figures) return;

  const { classes, scored } = figures.by_class;
  // A learner behind scorers answers nothing, and a scorer gets no labels.
  document.body.classList.toggle("no-documents", !figures.documents && figures.judged > 0);
  fill("estimate-note", `over the last ${whole(figures.window)} documents`);
  fill("rolling-note", `over the last ${whole(figures.window)} labels`);
  fill("classes-note", `${whole(classes.length)} in ${isReport ? "" : "the last "}` +
    `${counted(scored, "labelled document", "labelled documents")}; pick one for its confusions`);
  fill("calibration-note", figures.calibration_error == null ? "" : `off by ${percent(figures.calibration_error)} on average`);

  showTiles(view);
  showLearners(figures, hidden);
  showRoutable(figures.traffic);
  showConfusions(figures.by_class);
  showClasses(figures.by_class, view.examples, classTable, reorder);

  // The tables come first, since they decide how much room the charts have.
  drawEstimate(figures);
  drawInput(figures);
  drawErrors("rolling", figures, "rolling", hidden);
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
  if (pressing) return;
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
