// The headline figures.
"use strict";

const STALE_SECONDS = 5;

const commonest = (counts) => Object.keys(counts).reduce((a, b) => (counts[b] > counts[a] ? b : a));

const allowedError = ({ status }) => 1 - (status.target_precision ?? 0.95);

// 0 if the error is within the target, 1 if over, and 2 if over by the margin that the alerts use.
function excess(error, figures) {
  const allowed = allowedError(figures);
  if (error < allowed || percent(error) === percent(allowed)) return 0;
  return error > 1.5 * allowed + 0.05 ? 2 : 1;
}
const TONES = ["", "warn", "bad"];

// Where only programs label, a label that differs from the answer need not be the right one.
const errorWord = (figures) => (figures.judged_by_programs ? "disagreement" : "error");
const capitalized = (text) => text[0].toUpperCase() + text.slice(1);

function lastLabel({ figures, label_age: age }) {
  const since = figures.traffic.documents_since_label;
  if (age != null) return `last label ${duration(age)} ago`;
  if (!figures.labelled) return figures.judged ? "none from people" : "no labels yet";
  return since ? `last label ${counted(since, "document", "documents")} ago` : counted(figures.labelled, "label", "labels");
}

function headlineTile(figures, live) {
  const { traffic, window: size } = figures;
  const name = `Estimated ${errorWord(figures)}`;
  const estimate = live ? traffic.now.estimated_error : traffic.estimated_error_rate;
  if (estimate == null) return [name, "–", ["nothing answered here"]];
  const level = excess(estimate, figures);
  const verdict = ["within", "over", "far over"][level];
  const scope = live && traffic.now.documents > size ? `last ${whole(size)} documents` : "of all documents";
  return [name, percent(estimate), [scope, `${verdict} the ${roundPercent(allowedError(figures))} target`], TONES[level]];
}

// Both sides are counted on the same labels. `kind` names the error: the rolling one, or the total.
function leadTile({ served, baselines }, kind) {
  if (served[kind] == null) return ["Lead over baselines", "–", ["no labels yet"]];
  const lead = 100 * (Math.min(...Object.values(baselines).map((each) => each[kind] ?? 1)) - served[kind]);
  const errors = Object.entries(baselines).map(([name, each]) => `${name} errs ${percent(each[kind])}`);
  return ["Lead over baselines", `${lead.toFixed(1).replace("-", "−")} points`, errors, lead < 0 && "bad"];
}

function reviewTile(figures, live) {
  const precision = live ? figures.rolling_automatic_precision : figures.automatic_precision;
  const recentShare = figures.rolling_review_share == null ? null : 1 - figures.rolling_review_share;
  const share = percent(live ? recentShare : figures.automatic_share);
  if (precision == null) return ["Without review", share, ["none so far"]];
  const level = excess(1 - precision, figures);
  const target = `${level ? "under" : "meets"} the ${roundPercent(1 - allowedError(figures))} target`;
  return ["Without review", share, [`about ${percent(precision)} ${figures.judged_by_programs ? "agree" : "right"}`, target], TONES[level]];
}

function driftTile(figures, live) {
  const drift = figures.drifts.at(-1);
  if (!drift) return ["Drifts", whole(figures.drift_count), ["none seen"]];
  const place = figures.documents ? `document ${whole(drift.document)}` : `label ${whole(drift.labelled)}`;
  return ["Drifts", whole(figures.drift_count), [`last at ${place}`], live && figures.judged - drift.labelled < figures.window && "bad"];
}

// A tile is its name, its value, its lines of notes and its tone.
function showTiles(view) {
  const { figures, throughput, seconds, lag, age } = view;
  const { served, by_class: classes, status } = figures;
  const live = seconds == null;
  const learns = !view.is_scorer;
  const kind = live ? "rolling_error" : "error_rate";
  const rate = live ? throughput.at(-1)?.documents : figures.documents / seconds;
  const rejected = Object.values(figures.rejections).reduce((sum, count) => sum + count, 0);
  const tiles = [
    headlineTile(figures, live),
    learns && leadTile(figures, kind),
    learns && [`${capitalized(errorWord(figures))} on labels`, percent(served[kind]), [lastLabel(view)]],
    reviewTile(figures, live),
    learns && ["Macro F1", decimal(classes.macro_f1), [`micro F1 ${decimal(classes.micro_f1)}`]],
    ["Documents", whole(figures.documents), [rate == null ? "" : `${whole(rate)} a second`]],
    learns && ["Labelled", percent(figures.label_coverage),
      [status.waiting_documents ? `${whole(status.waiting_documents)} waiting` : counted(figures.labelled, "document", "documents")]],
    learns && driftTile(figures, live),
    lag != null && (age > STALE_SECONDS ? ["Lag", "unknown", [`${whole(lag)} when last seen`], "warn"] : ["Lag", whole(lag), ["records unread"]]),
    rejected && ["Rejected", whole(rejected), [`mostly ${commonest(figures.rejections)}`], "warn"],
  ];
  fill("tiles", ...tiles.filter(Boolean).map(([name, value, notes, tone]) => keyed(name, element("div", {},
    element("dt", {}, name), element("dd", { className: tone || "" }, value), ...notes.map((note) => element("dd", {}, note))))));
}
