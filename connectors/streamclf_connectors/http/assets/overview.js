// The view that counts the work: what waits, who has labelled, and each class's examples.

let shownOverview = null;

const sum = (counts) => counts.reduce((total, count) => total + count, 0);
const cell = (count, ...more) => element("td", { className: count ? "" : "none" }, count.toLocaleString(), ...more);
const largestFirst = (rows) => [...rows].sort(([a, [first]], [b, [second]]) => second - first || a.localeCompare(b));

function tableRow(name, filters, ...cells) {
  const heading = filters ? element("a", { href: linkTo({ view: "find", ...filters }) }, isolated(name)) : name;
  return element("tr", {}, element("th", { scope: "row" }, heading), ...cells);
}

function fillTable(id, rows) {
  byId(id).replaceChildren(...rows);
  byId(id).closest("table").hidden = !rows.length;
}

function drawCounts({ waiting, labellers, classes }) {
  const isMarked = (reason) => !["unmarked", "unanswered"].includes(reason);
  const reasons = [...new Set([...Object.keys(REASONS), ...waiting.keys()])].filter((reason) => waiting.has(reason));
  const marked = sum(reasons.filter(isMarked).flatMap((reason) => waiting.get(reason)));
  const unlabelled = sum([...waiting.values()].flat());
  setText("waiting-summary", `${counted(marked, "document waits", "documents wait")} for review`, unlabelled > marked && `, of ${unlabelled.toLocaleString()} with no label`);
  fillTable("by-reason", reasons.map((reason) => {
    const [[name, title], ages] = [reasonWords(reason), waiting.get(reason)];
    return Object.assign(tableRow(name, isMarked(reason) && { waiting: reason }, ...[sum(ages), ...ages].map((count) => cell(count))), { title });
  }));

  setText("labeller-summary", counted(labellers.size, "labeller"));
  fillTable("by-labeller", largestFirst(labellers).map(([by, [all, lately, overruled]]) =>
    tableRow(by, { by }, cell(all), cell(lately), cell(overruled, overruled && element("small", {}, ` (${percent(overruled / all)})`)))));

  const ranked = largestFirst(classes);
  setText("class-summary", counted(classes.size, "class", "classes"));
  fillTable("by-class", ranked.map(([label, [examples, waits]]) => {
    const row = tableRow(label, { label }, cell(examples), cell(waits));
    row.style.setProperty("--share", `${(100 * examples) / (ranked[0][1][0] || 1)}%`);
    return row;
  }));
}

function drawTeacher(record) {
  setText("teacher-summary", record && `People checked ${record.checked.toLocaleString()} of the teacher's ${counted(record.answers, "answer")}, and disagreed with ${record.wrong.toLocaleString()}`);
  fillTable("by-confusion", (record?.confusions ?? []).map(({ said, truth, count }) =>
    tableRow(said, { label: said, by: "(teacher)" }, element("td", {}, isolated(truth)), cell(count))));
}

async function drawOverview({ classes, teacher }) {
  drawTeacher(teacher);
  const totals = (shownOverview = { waiting: new Map(), labellers: new Map(), classes: new Map(Object.keys(classes).map((name) => [name, [0, 0]])) });
  byId("overview").ariaBusy = true;
  for await (const { counts, before } of parts("overview", {})) {
    if (shownOverview !== totals) return;
    for (const [table, rows] of Object.entries(counts)) {
      for (const [name, row] of Object.entries(rows)) totals[table].set(name, row.map((count, at) => count + (totals[table].get(name)?.[at] ?? 0)));
    }
    setText("counting", before ? "Still counting…" : "");
    drawCounts(totals);
  }
  byId("overview").ariaBusy = false;
}
