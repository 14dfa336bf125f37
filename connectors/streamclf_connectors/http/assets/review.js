// The page's flow: sign in, then show a document, save its label, and show the next.

const RENEW_MILLISECONDS = 60_000;
const LOOK_MILLISECONDS = 2000;
const MOST_UNDONE = 100;

let reviewer = localStorage.getItem("reviewer") ?? "";
let listName = "waiting";
let offer = null;
let ticked = null;
let busy = false;
let undoesDue = 0;
let listDue = null;
let signedIn = false;
let labelled = Number(sessionStorage.getItem("labelled"));
let lookTimer;
// What undo takes back, the latest last: an offer, its list, and the labels, or null for a skip.
const done = [];

const trouble = (message) => setText("trouble", message);
const call = (action, body) => ask(action, body, trouble);

// One action at a time. A key that comes meanwhile is dropped: it was not meant for the next document.
async function act(action) {
  if (busy || !signedIn) return;
  busy = true;
  byId("card").ariaBusy = true;
  clearTimeout(lookTimer);
  try {
    await action();
  } catch (error) {
    if (error.status === 401) showSignIn(true);
    else trouble(error.message);
  } finally {
    busy = false;
    byId("card").ariaBusy = false;
    if (signedIn && !offer?.card) lookTimer = setTimeout(() => act(fetchNext), offer?.searching ? 50 : LOOK_MILLISECONDS);
  }
  if (undoesDue) {
    undoesDue -= 1;
    undo();
  }
  if (listDue) changeList(listDue);
}

async function fetchNext(options = {}) {
  show(await call("next", { reviewer, list: listName, ...options }));
}

function show(next, labels) {
  const { card, skipped } = (offer = next);
  byId("sign-in").hidden = true;
  for (const id of ["lists", "who", "actions"]) byId(id).hidden = false;
  byId("card").hidden = !card;
  byId("empty").hidden = Boolean(card);
  byId("skip").disabled = !card;
  setText("waiting", offer.waiting.toLocaleString());
  for (const name of ["waiting", "doubted"]) byId(`list-${name}`).ariaPressed = name === listName;
  drawProgress();
  if (!card) {
    const [title, text] = offer.searching
      ? ["Looking…", ""]
      : listName === "doubted"
        ? ["No label is in doubt", "Past labels show here when the model comes to prefer another class."]
        : ["All caught up", offer.waiting > skipped ? "The rest are with other reviewers." : "New documents will show here as they come."];
    setText("empty-title", title);
    setText("empty-text", text);
    setText("restore", skipped ? `Show the ${skipped.toLocaleString()} skipped again` : "");
    return;
  }
  ticked = offer.multi_label ? new Set(labels ?? defaultLabels(card)) : null;
  drawDocument(card);
  drawChoices(offer, ticked, choose);
  byId("text").focus({ preventScroll: true }); // So that the arrow keys scroll it, and Enter accepts.
  scrollTo(0, 0);
}

function drawProgress() {
  setText("name-shown", reviewer);
  setText("count", labelled ? `· ${labelled.toLocaleString()} done` : "");
  sessionStorage.setItem("labelled", labelled);
  byId("undo").disabled = !done.length;
}

function report(verb, card, labels) {
  const what = labels ? [" ", element("b", {}, isolated(listed(labels)))] : [];
  byId("last").replaceChildren(verb, ...what, ": ", isolated(card.text.slice(0, 200) || card.id));
}

function remember(labels) {
  done.push({ offer, listName, labels, reviewer });
  if (done.length > MOST_UNDONE) done.shift();
  report(labels ? "Saved" : "Skipped", offer.card, labels);
}

function choose(name) {
  if (busy) return;
  if (!ticked) return save([name]);
  if (!ticked.delete(name)) ticked.add(name);
  const { choices } = offer.card;
  if (!choices.some((each) => each.name === name)) choices.push({ name, probability: null, terms: [] });
  drawChoices(offer, ticked, choose);
}

function accept() {
  const labels = ticked ? [...ticked] : defaultLabels(offer.card);
  if (ticked || labels.length) save(labels);
  else search();
}

function save(labels) {
  act(async () => {
    const { id, version } = offer.card;
    try {
      await call("label", { id, version, labels, reviewer });
      remember(labels);
      labelled += 1;
    } catch (error) {
      if (error.status !== 409) throw error;
      byId("last").replaceChildren(element("span", { className: "bad" }, `Not saved. ${error.message}`));
    }
    await fetchNext();
  });
}

function skip() {
  if (!offer?.card) return;
  act(async () => {
    remember(null);
    await fetchNext({ skip: offer.card.id });
  });
}

function undo() {
  // It follows a slip so quickly that the slip is often still being saved.
  if (busy) return (undoesDue += 1);
  if (!done.length) return (undoesDue = 0);
  act(async () => {
    const last = done.at(-1);
    const { id } = last.offer.card;
    const { held } = await (last.labels ? call("undo", { id, reviewer: last.reviewer, since: last.offer.served_at }) : call("hold", { id }));
    done.pop();
    if (last.labels) labelled -= 1;
    report(last.labels ? "Took back" : held ? "Back to" : "Another reviewer has", last.offer.card, last.labels);
    if (!held) return fetchNext();
    listName = last.listName;
    show(last.offer, last.labels);
  });
}

function search() {
  if (!busy) openSearch(offer, choose);
}

function changeList(name) {
  // An empty list is looked at again and again, which must not swallow the request for the other.
  listDue = busy ? name : null;
  act(async () => {
    listName = name;
    await fetchNext();
  });
}

function showSignIn(needsToken) {
  const refused = needsToken && sessionStorage.getItem("token");
  if (needsToken) sessionStorage.removeItem("token");
  signedIn = false;
  for (const id of ["card", "empty", "actions", "lists", "who", "trouble"]) byId(id).hidden = true;
  byId("sign-in").hidden = false;
  byId("token-field").hidden = !needsToken;
  byId("token").required = needsToken;
  byId("refusal").textContent = refused ? "The service did not accept that token." : "";
  byId("name").value = reviewer;
  byId(reviewer && needsToken ? "token" : "name").focus();
}

function start() {
  signedIn = true;
  act(fetchNext);
}

byId("sign-in").onsubmit = (event) => {
  event.preventDefault();
  localStorage.setItem("reviewer", (reviewer = byId("name").value.trim()));
  if (byId("token").value) sessionStorage.setItem("token", byId("token").value.trim());
  byId("token").value = "";
  start();
};

const CLICKS = {
  save: accept,
  other: search,
  skip,
  undo,
  who: () => busy || showSignIn(false),
  restore: () => act(() => fetchNext({ restore_skipped: true })),
  "list-waiting": () => changeList("waiting"),
  "list-doubted": () => changeList("doubted"),
};
for (const [id, action] of Object.entries(CLICKS)) byId(id).onclick = action;

// A click leaves the focus where it was, so Enter goes on accepting. The second click of a double
// click is dropped, since it would land on the next document.
for (const area of ["answer", "actions"].map(byId)) area.onmousedown = (event) => event.target.closest("button") && event.preventDefault();
let clickedAt = -Infinity;
byId("answer").addEventListener("click", (event) => {
  const doubled = event.detail > 1 && event.timeStamp - clickedAt < 350;
  clickedAt = event.timeStamp;
  if (doubled && !event.target.closest("[aria-checked]")) event.stopPropagation();
}, true);

addEventListener("keydown", (event) => {
  if (!signedIn || byId("search").open || event.altKey) return;
  const key = event.key.toLowerCase();
  // By its place too, for keyboards on which a digit needs Shift.
  const digit = /^[1-9]$/.test(key) ? key : event.shiftKey ? null : event.code.match(/^Digit([1-9])$/)?.[1];
  const choice = offer?.card?.choices[digit - 1];
  let action;
  if (event.ctrlKey || event.metaKey) action = key === "z" && !event.shiftKey && undo;
  else if (key === "u") action = undo;
  else if (key === "d") action = () => changeList(listName === "waiting" ? "doubted" : "waiting");
  else if (!offer?.card) return;
  else if (key === "s") action = skip;
  else if (key === "/") action = search;
  else if (key === "enter") action = !event.target.closest("button:not([aria-checked])") && accept;
  else if (choice) action = () => choose(choice.name);
  if (!action) return;
  event.preventDefault();
  if (!event.repeat) action(); // A key that is held down labels one document.
});

// A page that is out of sight lets its lease run out, and may come back to find the document taken.
async function renewLease() {
  const card = offer?.card;
  if (document.hidden || busy || !signedIn || !card) return;
  const { held } = await post("hold", { id: card.id }).catch(() => ({ held: true }));
  if (held || offer.card !== card) return;
  byId("search").close();
  report("Another reviewer has", card);
  act(fetchNext);
}
setInterval(renewLease, RENEW_MILLISECONDS);
document.addEventListener("visibilitychange", renewLease);
addEventListener("pagehide", () => signedIn && post("hold", {}, { keepalive: true }).catch(() => {}));
addEventListener("hashchange", () => takeTokenFromLink() && location.reload());

takeTokenFromLink();
// A proxy may add the token itself, and then this very page came without a refusal.
const hasToken = sessionStorage.getItem("token") || performance.getEntriesByType("navigation")[0]?.responseStatus === 200;
if (reviewer && hasToken) start();
else showSignIn(!hasToken);
