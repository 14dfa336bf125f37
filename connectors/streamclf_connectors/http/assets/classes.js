// The dialog that searches all classes, and adds a new one where that is allowed.

const MOST_MATCHES = 100;
const folded = (text) => text.normalize("NFKD").replace(/\p{M}/gu, "").toLowerCase().replace(/[\s_\-./]+/g, " ").trim();
const forKeys = (hint) => element("span", { className: "keys" }, hint);

// Best first: the name itself, names that start so, names with every word, then descriptions.
function matchingClasses(classes, query) {
  const wanted = folded(query);
  const hasAll = (text) => wanted.split(" ").every((word) => text.includes(word));
  const rank = (name) => {
    const own = folded(name);
    return [name === query, own === wanted, own.startsWith(wanted), hasAll(own), hasAll(`${own} ${folded(classes[name])}`)].indexOf(true);
  };
  return Object.keys(classes)
    .map((name) => ({ name, rank: rank(name) }))
    .filter(({ rank }) => rank >= 0)
    .sort((a, b) => a.rank - b.rank || a.name.localeCompare(b.name))
    .map(({ name }) => name);
}

// `choose` gets a name, and whether it is to be a new class. `ticked` is null with single labels.
function openClassSearch({ classes, takes_new_classes }, excerpt, ticked, choose) {
  const [dialog, input, list] = ["search", "query", "matches"].map(byId);
  let selected = 0;
  let question = [];

  function select(index) {
    selected = index;
    [...list.children].forEach((row, at) => (row.ariaSelected = at === index));
    list.children[index]?.scrollIntoView({ block: "nearest" });
    input.setAttribute("aria-activedescendant", list.children[index]?.id ?? "");
  }

  function row(name, isNew) {
    const about = !isNew && classes[name] && element("small", { dir: "auto" }, classes[name]);
    const tick = ticked?.has(name) && element("span", { className: "tag" }, "✓ ticked");
    const onclick = () => (dialog.close(), choose(name, isNew));
    return element("li", { role: "option", onclick }, isNew && "New class: ", isNew ? strong(name) : isolated(name), " ", tick, about);
  }

  function draw() {
    const query = input.value.trim().normalize("NFC");
    const all = { ...Object.fromEntries([...(ticked ?? [])].map((name) => [name, ""])), ...classes };
    const names = matchingClasses(all, query);
    const rows = names.slice(0, MOST_MATCHES).map((name) => row(name, false));
    const mayBeNew = query && takes_new_classes && !Object.hasOwn(all, query);
    if (mayBeNew) rows.splice(1, 0, row(query, true));
    rows.forEach((each, index) => (each.id = `match-${index}`));
    list.replaceChildren(...rows);
    // Enter makes no class of a slip, and takes no look-alike for a new class: it asks first.
    const isSpelling = names.length && folded(names[0]) === folded(query);
    const isUnclear = mayBeNew && !isSpelling && Object.keys(all).length;
    select(isUnclear ? -1 : 0);
    question = names.length ? ["Did you mean ", strong(names[0]), ", or a new class?", forKeys(" Enter gives the first, and ↓ moves to the other.")] : [];
    let note = names.length > MOST_MATCHES ? [`The first ${MOST_MATCHES} of ${names.length.toLocaleString()}. Type to narrow them down.`] : [];
    if (isUnclear && !names.length) note = ["No class matches.", forKeys(" To add this one, press ↓ and Enter.")];
    if (query && !rows.length) note = ["No class matches, and this service takes no new classes."];
    setText("search-note", ...note);
  }

  input.oninput = draw;
  input.onkeydown = (event) => {
    const step = { ArrowDown: 1, ArrowUp: -1 }[event.key];
    if (event.isComposing || !(step || event.key === "Enter")) return;
    event.preventDefault();
    event.stopPropagation();
    if (step) return select(Math.max(0, Math.min(selected + step, list.children.length - 1)));
    if (event.repeat) return;
    if (selected >= 0) return list.children[selected]?.click();
    if (!question.length) return;
    setText("search-note", ...question);
    select(0);
  };
  byId("close-search").onclick = () => dialog.close();
  dialog.onclick = (event) => event.target === dialog && dialog.close();
  setText("search-excerpt", excerpt);
  input.value = "";
  dialog.showModal();
  draw();
}
