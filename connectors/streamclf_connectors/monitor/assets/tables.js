// The tables.
"use strict";

const WEAK = 0.6;
const COMMONEST_CONFUSIONS = 10;
const CONFUSIONS_A_CLASS = 6;

// The first `names` columns hold names, and the rest numbers.
const row = (cells, names = 1, tag = "td") => element("tr", {}, ...cells.map(
  (cell, index) => element(tag, { className: index < names ? "name" : "" }, cell),
));

const table = (headings, rows, names = 1) => element("table", {},
  element("thead", {}, row(headings, names, "th")), element("tbody", {}, ...rows));

function bar(text, share, className = "") {
  const made = element("span", { className: `bar ${className}` }, text);
  made.style.setProperty("--share", `${100 * (share ?? 0)}%`);
  return made;
}

const nothing = (text) => element("p", { className: "empty" }, text);

function lineKey({ color, dash }) {
  const made = element("span", { className: dash ? "key dashed" : "key" });
  made.style.color = color;
  return made;
}

function showLearners(figures, hidden) {
  const weights = new Map(Object.entries(figures.status.weights));
  const heaviest = Math.max(...weights.values());
  const rows = predictors(figures).map(({ name, errors, line }) => keyed(name, row([
    button("toggle", name, { ariaPressed: !hidden.has(name) }, lineKey(line), named(name)),
    percent(errors.rolling_error),
    percent(errors.error_rate),
    weights.has(name) ? bar(decimal(weights.get(name)), weights.get(name) / heaviest) : "",
  ])));
  fill("learners", table(["", "rolling", "total", "weight"], rows));
}

function showRoutable({ routable }) {
  const rows = routable.map(({ precision, coverage, threshold }) => (
    row([`${Math.round(100 * precision)}%`, bar(percent(coverage), coverage), coverage >= 0.001 ? threshold.toFixed(4) : "–"])
  ));
  fill("routable", rows.length ? table(["precision", "share", "confidence"], rows) : nothing("No answers so far."));
}

const side = (name, absent) => (name === null ? element("span", { className: "none" }, absent) : named(name));

function showConfusions({ confusions, scored }) {
  const rows = confusions.slice(0, COMMONEST_CONFUSIONS).map(({ truth, predicted, count }) => keyed(
    JSON.stringify([truth, predicted]),
    row([side(truth, "none"), side(predicted, "missed"), bar(whole(count), count / confusions[0].count)], 2),
  ));
  fill("confusions", rows.length
    ? table(["true class", "answered as", "times"], rows, 2)
    : nothing(scored ? "No mistakes so far." : "No labels so far."));
}

// Each order puts first what one would look for: the commonest class, or the weakest.
const CLASS_ORDERS = {
  class: (a, b) => a.name.localeCompare(b.name),
  labels: (a, b) => b.support - a.support,
  precision: (a, b) => (a.precision ?? 2) - (b.precision ?? 2),
  recall: (a, b) => (a.recall ?? 2) - (b.recall ?? 2),
  F1: (a, b) => a.f1 - b.f1,
};

function showClasses({ classes, confusions }, examples, { order, reversed, opened }, reorder) {
  const score = (text, share) => bar(text, share, share != null && share < WEAK ? "weak" : "");
  const sorted = classes.toSorted(CLASS_ORDERS[order]);
  const rows = (reversed ? sorted.reverse() : sorted).flatMap(({ name, support, precision, recall, f1 }) => [
    keyed(`class ${name}`, row([
      button("open", name, { ariaExpanded: opened.has(name) }, named(name)),
      whole(support), score(percent(precision), precision), score(percent(recall), recall), score(decimal(f1), f1),
    ])),
    ...(opened.has(name) ? [keyed(`details ${name}`, classDetails(name, confusions, examples))] : []),
  ]);
  const orders = Object.keys(CLASS_ORDERS);
  const made = table(orders.map((name) => button("sort", name, {}, name)), rows);
  made.rows[0].cells[orders.indexOf(order)].ariaSort = (order === "labels") !== reversed ? "descending" : "ascending";
  update(byId("classes"), [rows.length ? made : nothing("No labels so far.")], reorder);
}

// What a class's documents were answered as, and what was wrongly given this class.
function classDetails(name, confusions, examples) {
  const list = (heading, own, other, absent) => {
    const found = confusions.filter((each) => each[own] === name).slice(0, CONFUSIONS_A_CLASS);
    const items = found.map((each) => keyed(JSON.stringify(each[other]), element("li", {},
      element("b", {}, `${whole(each.count)} × `), side(each[other], absent),
      ...examples
        .filter(({ truth, predicted }) => truth === each.truth && predicted === each.predicted)
        .map(({ id, text, confidence }) => element("blockquote", {},
          element("bdi", {}, printable(text.replace(/\s+/g, " "))),
          element("small", {}, named(id), `, ${percent(confidence)} sure`))))));
    return element("div", {}, element("h3", {}, heading), items.length ? element("ul", {}, ...items) : side(null, "none"));
  };
  return element("tr", { className: "details" }, element("td", { colSpan: 5 }, element("div", {},
    list("Missed, and answered as", "truth", "predicted", "no class"),
    list("Wrongly given to", "predicted", "truth", "no class"))));
}

function showTerms(terms, { classes }) {
  const rank = new Map(classes.map(({ name }, index) => [name, index]));
  const place = ([name]) => rank.get(name) ?? rank.size;
  const entries = Object.entries(terms).filter(([, words]) => words.length).sort((a, b) => place(a) - place(b));
  fill("terms", ...entries.map(([name, words]) => element("div", {},
    element("dt", {}, named(name)), element("dd", {}, ...words.map(named)))));
  byId("terms").parentElement.hidden = !entries.length;
}
