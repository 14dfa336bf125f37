// The tiles and tables.
"use strict";

const FEW_CLASSES = 8;
const WEAK = 0.6;

// The first `names` columns hold names, and the rest numbers.
function table(headings, rows, names = 1) {
  const row = (tag, cells) => element("tr", {}, ...cells.map(
    (cell, index) => element(tag, { className: index < names ? "name" : "" }, cell),
  ));
  return element("table", {},
    element("thead", {}, row("th", headings)),
    element("tbody", {}, ...rows.map((cells) => row("td", cells))));
}

function bar(text, share, className = "") {
  const made = element("span", { className: `bar ${className}` }, text);
  made.style.setProperty("--share", `${100 * (share ?? 0)}%`);
  return made;
}

const nothing = (text) => element("p", { className: "empty" }, text);

function showTiles({ figures, throughput, seconds, lag }) {
  const { served, by_class: classes, status } = figures;
  const kind = seconds == null ? "rolling_error" : "error_rate";
  const baseline = Math.min(...Object.values(figures.baselines).map((each) => each[kind]));
  const precision = seconds == null ? figures.rolling_automatic_precision : figures.automatic_precision;
  const recentShare = figures.rolling_review_share == null ? null : 1 - figures.rolling_review_share;
  const rate = seconds ? figures.documents / seconds : throughput.at(-1)?.documents;
  const rejected = Object.values(figures.rejections).reduce((sum, count) => sum + count, 0);
  const drift = figures.drifts.at(-1);
  const tiles = [
    [seconds == null ? "Rolling error" : "Error", percent(served[kind]),
      served[kind] == null ? "nothing scored yet" : `best baseline ${percent(baseline)}`,
      served[kind] > baseline && "bad"],
    ["Macro F1", decimal(classes.macro_f1), `micro F1 ${decimal(classes.micro_f1)}`],
    ["Without review", percent(seconds == null ? recentShare : figures.automatic_share),
      precision == null ? "none scored yet" : `${percent(precision)} of them right`],
    ["Documents", whole(figures.documents), rate == null ? "" : `${whole(rate)} a second`],
    ["Labelled", percent(figures.label_coverage),
      status.waiting_documents ? `${whole(status.waiting_documents)} waiting` : counted(figures.labelled, "document", "documents")],
    ["Drifts", whole(figures.drift_count), drift ? `last at ${whole(drift.document)}` : "none seen",
      drift && seconds == null && figures.judged - drift.labelled < figures.window && "bad"],
    lag != null && ["Lag", whole(lag), "records unread"],
    rejected && ["Rejected", whole(rejected), `mostly ${commonest(figures.rejections)}`, "warn"],
  ];
  byId("tiles").replaceChildren(...tiles.filter(Boolean).map(([name, value, note, tone]) => element("div", {},
    element("dt", {}, name), element("dd", { className: tone || "" }, value), element("dd", {}, note))));
}

const commonest = (counts) => Object.keys(counts).reduce((a, b) => (counts[b] > counts[a] ? b : a));

function showLearners(figures, hidden, toggle) {
  const weights = new Map(Object.entries(figures.status.weights));
  const heaviest = Math.max(...weights.values());
  const rows = predictors(figures).map(({ name, errors, line, baseline }) => {
    const key = element("span", { className: baseline ? "key baseline" : "key" });
    key.style.color = line.color;
    const properties = { id: `toggle-${name}`, ariaPressed: !hidden.has(name), onclick: () => toggle(name) };
    const weight = weights.get(name);
    return [
      element("button", properties, key, named(name)),
      percent(errors.rolling_error),
      percent(errors.error_rate),
      weight == null ? "" : bar(decimal(weight), weight / heaviest),
    ];
  });
  byId("learners").replaceChildren(table(["", "rolling", "total", "weight"], rows));
}

function showConfusions({ classes, confusions }) {
  const side = (name, absent) => (name === null ? element("span", { className: "none" }, absent) : named(name));
  const rows = confusions.slice(0, classes.length > FEW_CLASSES ? 8 : 6).map(({ truth, predicted, count }) => (
    [side(truth, "none"), side(predicted, "missed"), bar(whole(count), count / confusions[0].count)]
  ));
  byId("confusions").replaceChildren(
    rows.length ? table(["true class", "answered as", "times"], rows, 2) : nothing("No mistakes so far."),
  );
}

// Each order puts first what one would look for: the commonest class, or the weakest.
const CLASS_ORDERS = {
  class: (a, b) => a.name.localeCompare(b.name),
  labels: (a, b) => b.support - a.support,
  precision: (a, b) => a.precision - b.precision,
  recall: (a, b) => a.recall - b.recall,
  F1: (a, b) => a.f1 - b.f1,
};

function showClasses({ classes }, order, sortBy) {
  const score = (text, share) => bar(text, share, share < WEAK ? "weak" : "");
  const rows = classes.toSorted(CLASS_ORDERS[order]).map(({ name, support, precision, recall, f1 }) => (
    [named(name), whole(support), score(percent(precision), precision), score(percent(recall), recall), score(decimal(f1), f1)]
  ));
  const half = Math.ceil(rows.length / 2);
  const parts = rows.length > FEW_CLASSES ? [rows.slice(0, half), rows.slice(half)] : [rows];
  const tables = parts.map((part, index) => {
    const orders = Object.keys(CLASS_ORDERS);
    const made = table(orders.map((name) => (
      element("button", { id: `sort-${index}-${name}`, onclick: () => sortBy(name) }, name)
    )), part);
    made.rows[0].cells[orders.indexOf(order)].ariaSort = order === "labels" ? "descending" : "ascending";
    return made;
  });
  byId("classes").replaceChildren(...(rows.length ? tables : [nothing("No labels so far.")]));
}

function showTerms(terms, { classes }) {
  const rank = new Map(classes.map(({ name }, index) => [name, index]));
  const place = ([name]) => rank.get(name) ?? rank.size;
  const entries = Object.entries(terms).filter(([, words]) => words.length).sort((a, b) => place(a) - place(b));
  byId("terms").replaceChildren(...entries.map(([name, words]) => element("div", {},
    element("dt", {}, named(name)), element("dd", {}, ...words.map(named)))));
  byId("terms").parentElement.hidden = !entries.length;
}
