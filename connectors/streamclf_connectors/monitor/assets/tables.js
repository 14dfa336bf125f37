// The tables.
"use strict";

const WEAK = 0.6;
const COMMONEST_CONFUSIONS = 10;
const CONFUSIONS_A_CLASS = 6;
const CLASSES_WORTH_A_SEARCH = 20;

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

const andMore = (count) => (count > 0 ? [element("p", { className: "more" }, `and ${whole(count)} more`)] : []);

// A row of one cell, which spans so many columns.
const wideRow = (className, colSpan, content) => element("tr", { className }, element("td", { colSpan }, content));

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
  const heading = wideRow("subheading", 4, "baselines, which never read the text");
  rows.splice(-Object.keys(figures.baselines).length, 0, keyed("", heading));
  fill("learners", table(["", "rolling", "total", "weight"], rows));
}

function showRoutable({ routable }) {
  const rows = routable.map(({ precision, coverage, threshold }) => (
    row([roundPercent(precision), bar(percent(coverage), coverage), coverage >= 0.001 ? threshold.toFixed(4) : "–"])
  ));
  fill("routable", rows.length ? table(["precision", "share", "confidence"], rows) : nothing("No answers so far."));
}

function showReviewReasons({ review_reasons: reasons, documents }) {
  const rows = Object.entries(reasons).filter(([, count]) => count).sort((a, b) => b[1] - a[1]).map(([reason, count]) => (
    keyed(reason, row([reason, whole(count), bar(percent(count / documents), count / documents)]))
  ));
  fill("reasons", rows.length ? table(["reason", "answers", "share"], rows) : nothing("None so far."));
}

function showSegments({ segments, status, window }, isReport) {
  byId("segments-section").hidden = !segments.length;
  fill("segments-note", isReport ? "of all documents" : `over each one's last ${whole(window)} documents`);
  const rows = segments.map((each) => {
    const share = isReport || each.rolling_review_share === null ? each.automatic_share : 1 - each.rolling_review_share;
    const precision = isReport ? each.automatic_precision : each.rolling_automatic_precision;
    return keyed(each.name, row([named(each.name), whole(each.documents), bar(percent(share), share), percent(precision)]));
  });
  fill("segments", table([named(status.segment_field), "documents", "no review", "precision"], rows));
}

function showRules({ rules }) {
  byId("rules-section").hidden = !rules.length;
  fill("rules", table(["rule", "documents", "labelled", "precision"], rules.map(({ name, documents, labelled, precision }) => (
    keyed(name, row([named(name), whole(documents), whole(labelled), percent(precision)]))
  ))));
}

const side = (name, absent) => (name === null ? element("span", { className: "none" }, absent) : named(name));

function showConfusions({ confusions, confusion_count: all, scored }) {
  const rows = confusions.slice(0, COMMONEST_CONFUSIONS).map(({ truth, predicted, count }) => keyed(
    JSON.stringify([truth, predicted]),
    row([side(truth, "none"), side(predicted, "missed"), bar(whole(count), count / confusions[0].count)], 2),
  ));
  fill("confusions", rows.length
    ? table(["true class", "answered as", "times"], rows, 2)
    : nothing(scored ? "No mistakes so far." : "No labels so far."), ...andMore(all - rows.length));
}

// Each order puts first what one would look for: the commonest class, or the weakest.
const CLASS_ORDERS = {
  class: (a, b) => a.name.localeCompare(b.name),
  labels: (a, b) => b.support - a.support,
  precision: (a, b) => (a.precision ?? 2) - (b.precision ?? 2),
  recall: (a, b) => (a.recall ?? 2) - (b.recall ?? 2),
  F1: (a, b) => (a.f1 ?? 2) - (b.f1 ?? 2),
};

function classRow({ name, support, precision, recall, f1 }, isOpen, isChecked) {
  const score = (text, share) => bar(text, share, share != null && share < WEAK ? "weak" : "");
  const tag = isChecked ? [element("small", { className: "warn" }, "under check")] : [];
  const start = [button("open", name, { ariaExpanded: isOpen }, element("span", {}, named(name), ...tag)), whole(support)];
  if (f1 != null) {
    return row([...start, score(percent(precision), precision), score(percent(recall), recall), score(decimal(f1), f1)]);
  }
  const made = row(start);
  made.append(element("td", { colSpan: 3, className: "none" }, "too few labels"));
  return made;
}

function showClasses({ by_class: { classes, confusions }, status }, examples, { order, reversed, opened, search, limit }, reorder) {
  const checked = new Set(status.checked_classes);
  const sorted = classes.filter(({ name }) => name.toLowerCase().includes(search.trim().toLowerCase())).sort(CLASS_ORDERS[order]);
  const shown = (reversed ? sorted.reverse() : sorted)
    .filter(({ name }, index) => index < limit || opened.has(name) || checked.has(name));
  const rows = shown.flatMap((each) => [
    keyed(`class ${each.name}`, classRow(each, opened.has(each.name), checked.has(each.name))),
    ...(opened.has(each.name) ? [keyed(`details ${each.name}`, classDetails(each, confusions, examples))] : []),
  ]);
  const orders = Object.keys(CLASS_ORDERS);
  const made = table(orders.map((name) => button("sort", name, {}, name)), rows);
  made.rows[0].cells[orders.indexOf(order)].ariaSort = (order === "labels") !== reversed ? "descending" : "ascending";
  const instead = nothing(classes.length ? "No class has such a name." : "No labels so far.");
  update(byId("classes"), [rows.length ? made : instead, ...andMore(sorted.length - shown.length)], reorder);
  byId("class-search").hidden = classes.length < CLASSES_WORTH_A_SEARCH && !search;
}

// What a class's documents were answered as, and what was wrongly given this class.
function classDetails({ name, missed_as: missedAs, wrongly_given_to: givenTo }, confusions, examples) {
  const list = (heading, own, other, all) => {
    const found = confusions.filter((each) => each[own] === name).slice(0, CONFUSIONS_A_CLASS);
    const items = found.map((each) => keyed(JSON.stringify(each[other]), element("li", {},
      element("b", {}, `${whole(each.count)} × `), side(each[other], "no class"),
      ...examples
        .filter(({ truth, predicted }) => truth === each.truth && predicted === each.predicted)
        .map(({ id, text, confidence }) => element("blockquote", {},
          element("bdi", {}, printable(text.replace(/\s+/g, " "))),
          element("small", {}, named(id), `, ${percent(confidence)} sure`))))));
    return element("div", {}, element("h3", {}, heading),
      items.length ? element("ul", {}, ...items) : side(null, "none"), ...andMore(all - items.length));
  };
  return wideRow("details", 5, element("div", {},
    list("Missed, and answered as", "truth", "predicted", missedAs),
    list("Wrongly given to", "predicted", "truth", givenTo)));
}

function showTerms(terms, { classes }) {
  const rank = new Map(classes.map(({ name }, index) => [name, index]));
  const place = ([name]) => rank.get(name) ?? rank.size;
  const entries = Object.entries(terms).filter(([, words]) => words.length).sort((a, b) => place(a) - place(b));
  fill("terms", ...entries.map(([name, words]) => element("div", {},
    element("dt", {}, named(name)), element("dd", {}, ...words.map(named)))));
  byId("terms").parentElement.hidden = !entries.length;
}
