// The view that shows a group's typical documents, and labels the ticked ones at once.

const REGROUP_AFTER = 10;
const NO_GROUPS = "No groups";

// The groups that are left, the shown one first. The list stands while a reviewer works through it.
let groups = [];
let namedSinceGrouping = 0;
let shownGroup = null;

function forgetGroups() {
  groups = [];
}

const drawNewSubjects = (count) => setText("new-subjects", ...(count ? [String(count), element("span", { className: "wide" }, " new")] : []));
const tickedMembers = () => shownGroup.documents.filter((_, at) => byId("members").children[at].querySelector("input").checked);

function showNoGroup(title, text) {
  shownGroup = null;
  showPanel("empty");
  setText("empty-title", title);
  setText("empty-text", text);
  setText("restore", "");
}

async function findGroups() {
  if (byId("empty").hidden || byId("empty-title").textContent !== NO_GROUPS) showNoGroup("Looking for groups…", "");
  ({ groups } = await call("groups", {}));
  namedSinceGrouping = 0;
  drawNewSubjects(groups.filter((each) => each.is_new).length);
}

// Shows the first group that still has waiting documents.
async function loadGroup() {
  for (let isFresh = false; isInGroups(); groups.shift()) {
    if (!isFresh && (!groups.length || namedSinceGrouping >= REGROUP_AFTER)) {
      await findGroups();
      isFresh = true;
    }
    const [group] = groups;
    const shown = group && (await call("group", { ids: group.ids }));
    if (!isInGroups()) return;
    if (!group) return showNoGroup(NO_GROUPS, "Documents that fit no class show here once they gather into a group.");
    if (shown.documents.length) return drawGroup({ ...group, ...shown });
  }
}

function drawGroup(group) {
  const { name, terms, size, is_new, documents } = (shownGroup = group);
  showPanel("groups");
  byId("skip").disabled = false;
  setText("group-title", isolated(name), " ", is_new && element("span", { className: "tag new" }, "New subject"));
  setText("group-about", `${counted(size, "document")}${documents.length < size ? `, of which these ${documents.length} are typical` : ""}. Untick those that do not belong.`);
  setText("members", ...documents.map(({ text }) =>
    element("li", {}, element("label", {}, element("input", { type: "checkbox", checked: true, onchange: drawGroupChoices }), element("span", { className: "prose" }, ...highlighted(text, terms, true))))));
  setText("group-count", counted(groups.length, "group"));
  setText("group-list", ...groups.map((each, at) => {
    const tag = each.is_new && element("span", { className: "tag new" }, "new");
    return element("button", { ariaCurrent: !at, onclick: () => openGroup(each) }, isolated(each.name), tag, element("small", {}, each.size.toLocaleString()));
  }));
  drawGroupChoices();
  byId("group-title").focus({ preventScroll: true });
  scrollTo(0, 0);
  screenChanged();
}

// The draft name, where it may be a class, and then the classes that the model would give.
function groupChoices() {
  const { name, choices } = shownGroup;
  return [...new Set([...(offer.takes_new_classes || Object.hasOwn(offer.classes, name) ? [name] : []), ...choices])];
}

function drawGroupChoices() {
  const count = tickedMembers().length;
  setText("naming-question", count ? `Which class ${count === 1 ? "is the ticked document" : `are the ${count} ticked documents`}?` : "No document is ticked.");
  setText("group-choices", ...groupChoices().map((name, at) => {
    const isNew = !Object.hasOwn(offer.classes, name);
    const what = element("span", { className: "what" }, isNew && "New class: ", isolated(name, "class"));
    return element("button", { className: "choice", disabled: !count, onclick: () => nameGroup(name, isNew) }, element("kbd", {}, String(at + 1)), what);
  }));
  setText("group-other-text", offer.takes_new_classes ? "Another name, new or known" : "Search the classes");
  byId("group-other").disabled = !count;
}

function searchForGroup() {
  if (!running && tickedMembers().length) openClassSearch(offer, shownGroup.terms.join(" · "), null, nameGroup);
}
byId("group-other").onclick = searchForGroup;

function groupAction(key, digit, target) {
  if (key === "/" || (key === "enter" && !target.closest("a, button"))) return searchForGroup;
  const name = groupChoices()[digit - 1];
  return name && (() => nameGroup(name, !Object.hasOwn(offer.classes, name)));
}

function nameGroup(label, is_new_class) {
  const documents = tickedMembers().map(({ id, version }) => ({ id, version }));
  const { served_at: since } = shownGroup;
  if (!documents.length) return;
  act(async () => {
    const statuses = Object.entries((await call("name", { documents, label, reviewer, is_new_class, served_at: since })).statuses);
    const having = (...wanted) => statuses.filter(([, status]) => wanted.includes(status)).map(([id]) => id);
    const ids = having("saved", "sent");
    if (!ids.length && having("no_class", "barred").length) {
      report(["Not saved. ", strong(label), " is no longer an allowed class."], {}, "bad");
      offer = await call("open", {});
      return drawGroupChoices();
    }
    const group = groups.shift();
    namedSinceGrouping += 1;
    if (ids.length) recent.steps.push({ id: ids[0], ids, since, labels: [label], group });
    const left = statuses.length - ids.length;
    report([`Labelled ${counted(ids.length, "document")} `, strong(label), left ? `. Another ${left} had been labelled or changed meanwhile.` : ""], {}, left ? "warn" : "");
    await load();
  });
}

function openGroup(group) {
  act(() => {
    groups = [group, ...groups.filter((each) => each !== group)];
    return load();
  });
}

function skipGroup() {
  act(() => {
    groups.push(groups.shift());
    return load();
  });
}

// Takes back the latest step, which is a group's, and shows that group again.
async function undoGroup() {
  const step = recent.steps.at(-1);
  const { ids, since, labels, group = { name: labels[0], terms: [], size: ids.length, ids } } = step;
  await call("undo", { id: ids[0], others: ids.slice(1), since, reviewer: recent.reviewer });
  recent.steps.splice(recent.steps.indexOf(step), 1);
  report(["Took back ", strong(listed(labels)), ` from ${counted(ids.length, "document")}`]);
  if (!isInGroups()) history.pushState(null, "", linkTo({ view: "groups" }));
  groups.unshift(group);
  namedSinceGrouping = 0;
  await load();
}
