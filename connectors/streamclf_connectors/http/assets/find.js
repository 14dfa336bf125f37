// The view that searches the kept documents.

const HITS_A_PAGE = 50;
const FILTERS = ["words", "label", "by", "waiting", "from", "to"];

let shownSearch = null;

const field = (name) => byId("filters").elements[name];
const filledFilters = () => Object.fromEntries(FILTERS.map((name) => [name, field(name).value.trim()]).filter(([, value]) => value));

function queryOf({ from, to, ...others }) {
  const startOf = (day, daysLater) => {
    const date = new Date(`${day}T00:00`);
    return date.setDate(date.getDate() + daysLater) / 1000;
  };
  return { ...others, ...(from && { since: startOf(from, 0) }), ...(to && { until: startOf(to, 1) }) };
}

function statusOf({ history, answer, reason }) {
  const last = history.at(-1);
  if (last) return [isolated(listed(last.labels), "tag"), " by ", isolated(last.by)];
  const why = reason ? element("span", { className: "warn" }, `waits: ${reasonWords(reason)[0].toLowerCase()}`) : "no label";
  return [answer && isolated(listed(answer), "tag guess"), " ", why];
}

function hitRow(hit, filters) {
  const terms = [...(filters.words ?? "").matchAll(/"([^"]*)"|(\S+)/g)].map(([, phrase, word]) => phrase ?? word);
  const about = element("span", { className: "about" }, element("span", { className: "status" }, ...statusOf(hit)), timeOf(hit.time), isolated(hit.id, "id"));
  const link = element("a", { href: linkTo({ view: "find", ...filters, id: hit.id }) }, element("span", { className: "prose" }, ...highlighted(hit.excerpt, terms, false)), about);
  return Object.assign(element("li", {}, link), { hit });
}

// Keeps a row true to its document, which may have been labelled or erased since the search.
function refreshHit(id, card) {
  const row = [...byId("hits").children].find(({ hit }) => hit.id === id);
  if (!card) row?.remove();
  else row?.querySelector(".status").replaceChildren(...present(statusOf({ ...row.hit, history: card.history })));
}

function drawFind(place, { classes, labellers }) {
  const options = (id, values) => byId(id).replaceChildren(...values.map((value) => element("option", { value })));
  options("class-names", Object.keys(classes));
  options("labeller-names", labellers);
  const { view, ...filters } = place;
  if (shownSearch?.link === linkTo(place)) return scrollTo(0, shownSearch.scrolled);
  for (const name of FILTERS) field(name).value = filters[name] ?? "";
  if (matchMedia("(hover: hover)").matches) field("words").focus();
  const search = (shownSearch = { link: linkTo(place), scrolled: 0 });
  const answers = parts("find", queryOf(filledFilters()));
  const list = byId("hits");

  async function findMore() {
    const wanted = list.children.length + HITS_A_PAGE;
    byId("more-hits").hidden = true;
    byId("find").ariaBusy = true;
    let isOver = false;
    while (!isOver && list.children.length < wanted) {
      setText("found", list.children.length ? `${list.children.length.toLocaleString()} so far. Searching…` : "Searching…");
      const { value } = await answers.next();
      if (shownSearch !== search) return;
      list.append(...value.hits.map((hit) => hitRow(hit, filters)));
      isOver = !value.before;
    }
    const count = list.children.length;
    setText("found", !count ? "No kept document matches." : `${isOver ? "" : "The first "}${counted(count, "document")}, the latest first.`);
    byId("more-hits").hidden = isOver;
    byId("find").ariaBusy = false;
  }
  list.replaceChildren();
  (byId("more-hits").onclick = () => findMore().catch(fail))();
}

field("waiting").append(...["unsure", "novel", "audit", "check", "retired", "rule"].map((value) => element("option", { value }, `Waits: ${REASONS[value][0].toLowerCase()}`)));
byId("hits").onclick = () => (shownSearch.scrolled = scrollY);
byId("filters").onsubmit = (event) => {
  event.preventDefault();
  shownSearch = null;
  go({ view: "find", ...filledFilters() });
};
