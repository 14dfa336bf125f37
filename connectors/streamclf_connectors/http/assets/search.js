// The dialog that searches all classes, and adds a new one where that is allowed.

const MOST_MATCHES = 100;
const folded = (text) => text.normalize("NFKD").replace(/\p{M}/gu, "").toLowerCase().replace(/[\s_\-./]+/g, " ").trim();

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

function openSearch({ classes, takes_new_classes }, choose) {
  const [dialog, input, list] = ["search", "query", "matches"].map(byId);
  let selected = 0;

  function select(index) {
    selected = index;
    [...list.children].forEach((row, at) => (row.ariaSelected = at === index));
    list.children[index]?.scrollIntoView({ block: "nearest" });
    input.setAttribute("aria-activedescendant", list.children[index]?.id ?? "");
  }

  function draw() {
    const query = input.value.trim().normalize("NFC");
    const names = matchingClasses(classes, query).slice(0, MOST_MATCHES);
    const row = (name, ...children) => element("li", { role: "option", onclick: () => (dialog.close(), choose(name)) }, ...children);
    const rows = names.map((name) => row(name, isolated(name), classes[name] && element("small", { dir: "auto" }, classes[name])));
    const isNew = query && takes_new_classes && !Object.hasOwn(classes, query);
    const hasClasses = Object.keys(classes).length > 0;
    if (isNew) rows.push(row(query, "New class: ", element("b", {}, isolated(query)), hasClasses && !names.length && element("small", {}, "No class matches. To add this one, tap it, or press ↓ and Enter.")));
    rows.forEach((each, index) => (each.id = `match-${index}`));
    list.replaceChildren(...rows);
    // A slip of the fingers and Enter must not make a class.
    select(names.length || !hasClasses ? 0 : -1);
  }

  input.oninput = draw;
  input.onkeydown = (event) => {
    const step = { ArrowDown: 1, ArrowUp: -1 }[event.key];
    if (event.isComposing || !(step || event.key === "Enter")) return;
    event.preventDefault();
    event.stopPropagation();
    if (step) select(Math.max(0, Math.min(selected + step, list.children.length - 1)));
    else list.children[selected]?.click();
  };
  byId("close-search").onclick = () => dialog.close();
  dialog.onclick = (event) => event.target === dialog && dialog.close();
  input.value = "";
  dialog.showModal();
  draw();
}
