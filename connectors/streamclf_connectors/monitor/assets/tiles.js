// The headline figures.
"use strict";

const STALE_SECONDS = 5;
const MANY_NOVEL = 0.08;

const commonest = (counts) => Object.keys(counts).reduce((a, b) => (counts[b] > counts[a] ? b : a));

function lastLabel({ figures, label_age: age }) {
  const since = figures.traffic.documents_since_label;
  if (age != null) return `last label ${duration(age)} ago`;
  if (!figures.labelled) return "no labels yet";
  return since ? `last label ${counted(since, "document", "documents")} ago` : counted(figures.labelled, "label", "labels");
}

function showTiles(view) {
  const { figures, throughput, seconds, lag, age } = view;
  const { served, by_class: classes, status, traffic } = figures;
  const live = seconds == null;
  const kind = live ? "rolling_error" : "error_rate";
  const estimate = live ? traffic.now.estimated_error : traffic.estimated_error_rate;
  const baseline = Math.min(...Object.values(figures.baselines).map((each) => each[kind] ?? 1));
  const precision = live ? figures.rolling_automatic_precision : figures.automatic_precision;
  const recentShare = figures.rolling_review_share == null ? null : 1 - figures.rolling_review_share;
  const rate = live ? throughput.at(-1)?.documents : figures.documents / seconds;
  const rejected = Object.values(figures.rejections).reduce((sum, count) => sum + count, 0);
  const drift = figures.drifts.at(-1);
  const driftPlace = drift && (figures.documents ? `document ${whole(drift.document)}` : `label ${whole(drift.labelled)}`);
  const recent = live && traffic.now.documents > figures.window;
  const tiles = [
    ["Estimated error", percent(estimate),
      estimate == null ? "nothing answered here" : recent ? `last ${whole(figures.window)} documents` : "of all documents",
      (estimate > baseline || (live && hasRisen(figures))) && "bad"],
    ["Error on labels", percent(served[kind]), lastLabel(view)],
    ["Macro F1", decimal(classes.macro_f1), `micro F1 ${decimal(classes.micro_f1)}`],
    ["Without review", percent(live ? recentShare : figures.automatic_share),
      precision == null ? "none scored yet" : `${percent(precision)} right on labels`],
    ["Documents", whole(figures.documents), rate == null ? "" : `${whole(rate)} a second`],
    ["Labelled", percent(figures.label_coverage),
      status.waiting_documents ? `${whole(status.waiting_documents)} waiting` : counted(figures.labelled, "document", "documents")],
    ["Drifts", whole(figures.drift_count), drift ? `last at ${driftPlace}` : "none seen",
      drift && live && figures.judged - drift.labelled < figures.window && "bad"],
    lag != null && (age > STALE_SECONDS ? ["Lag", "unknown", `${whole(lag)} when last seen`, "warn"] : ["Lag", whole(lag), "records unread"]),
    rejected && ["Rejected", whole(rejected), `mostly ${commonest(figures.rejections)}`, "warn"],
  ];
  fill("tiles", ...tiles.filter(Boolean).map(([name, value, note, tone]) => keyed(name, element("div", {},
    element("dt", {}, name), element("dd", { className: tone || "" }, value), element("dd", {}, note)))));
}

// Against the median of the chart, by the same margin as the alert.
function hasRisen({ traffic }) {
  const earlier = traffic.curve.map((point) => point.estimated_error).sort((a, b) => a - b);
  return traffic.now.estimated_error > 1.5 * earlier[earlier.length >> 1] + 0.05;
}
