// The page's flow: signing in, moving between the views, and the actions on a document.

const RENEW_MILLISECONDS = 60_000;
const LOOK_MILLISECONDS = 2000;
const LOOK_FOR_GROUPS_MILLISECONDS = 15_000;
const LISTS = ["waiting", "doubted"];
const VIEWS = [...LISTS, "groups", "find", "overview"];
const PANELS = ["sign-in", "card", "groups", "empty", "find", "overview"];

let reviewer = localStorage.getItem("reviewer") ?? "";
let tokenName = null;
let signedIn = false;
let offer = null;
let ticked = null;
let newClasses = [];
let running = null;
let lookTimer;
// Actions that wait for the running one. A second press replaces the first, so none pile up.
const due = new Map();

// The address holds the `view`, the search's filters, and the `id` of a document opened from there.
function currentPlace() {
  const place = Object.fromEntries(new URLSearchParams(location.hash.slice(1)));
  return { ...place, view: VIEWS.includes(place.view) ? place.view : "waiting" };
}
const linkTo = (place) => `#${new URLSearchParams(place)}`;
const isInList = () => LISTS.includes(currentPlace().view) && !currentPlace().id;
const isInGroups = () => currentPlace().view === "groups" && !currentPlace().id;

function go(place) {
  if (linkTo(place) !== linkTo(currentPlace())) history.pushState(null, "", linkTo(place));
  actSoon(load);
}

function fail(error) {
  if (![401, 403].includes(error.status)) report([error.message], {}, "bad");
  else if (signedIn) showSignIn(true, error.status === 403 ? error.message : undefined);
}

// One action at a time. A key that comes meanwhile is dropped: it was not meant for the next document.
async function act(action) {
  if (running || !signedIn) return;
  running = action;
  byId("card").ariaBusy = byId("groups").ariaBusy = true;
  clearTimeout(lookTimer);
  await action().catch(fail);
  running = null;
  const [[key, next] = []] = due;
  if (due.delete(key) && signedIn) return act(next);
  due.clear();
  byId("card").ariaBusy = byId("groups").ariaBusy = false;
  if (signedIn && isInGroups() && !shownGroup) lookTimer = setTimeout(act, LOOK_FOR_GROUPS_MILLISECONDS, load);
  if (signedIn && isInList() && !offer?.card) lookTimer = setTimeout(act, offer?.searching ? 50 : LOOK_MILLISECONDS, load);
}

function actSoon(action, key = action) {
  if (running) due.set(key, action);
  else act(action);
}

async function load(options = {}) {
  const place = currentPlace();
  const next = await (isInList() ? call("next", { reviewer, list: place.view, ...options }) : call("open", { id: place.id || null }));
  if (linkTo(place) !== linkTo(currentPlace())) return; // Another load is due.
  show(next);
  if (place.id) refreshHit(place.id, next.card);
  else if (isInGroups()) await loadGroup();
}

function showPanel(name) {
  for (const id of PANELS) byId(id).hidden = id !== name;
  for (const id of ["views", "who", "actions"]) byId(id).hidden = name === "sign-in";
}

function show(next, labels) {
  const place = currentPlace();
  const { card } = (offer = next);
  if (card || !isInGroups()) {
    shownGroup = null;
    showPanel(card ? "card" : isInList() || place.id ? "empty" : place.view);
  }
  if (!isInGroups()) forgetGroups();
  drawNewSubjects(offer.new_subjects);
  for (const view of VIEWS) byId(`list-${view}`).ariaPressed = view === place.view;
  setText("waiting", offer.waiting.toLocaleString());
  setText("name-shown", reviewer);
  showLink(byId("live"), offer.live_page);
  byId("skip").hidden = !isInList() && !isInGroups();
  byId("skip").disabled = !card;
  byId("back").hidden = isInList() || !(card || place.id);
  drawProgress();
  if (place.view !== "find") shownSearch = null;
  shownOverview = null;
  if (card) showCard(card, labels, place);
  else if (isInList() || place.id) showNothing(place);
  else if (place.view === "find") drawFind(place, offer);
  else if (place.view === "overview") drawOverview(offer).catch(fail);
}

function showCard(card, labels, place) {
  ticked = offer.multi_label ? new Set(labels ?? defaultLabels(card)) : null;
  newClasses = [];
  ticked?.forEach(offerChoice);
  drawDocument(card, place.view === "doubted" && card.history.length === 1);
  drawHistory(card, !isInList());
  drawChoices(offer, ticked, choose);
  byId("text").focus({ preventScroll: true }); // So that the arrow keys scroll it, and Enter accepts.
  scrollTo(0, 0);
  screenChanged();
}

function showNothing({ view, id }) {
  const { searching, skipped, waiting } = offer;
  const withOthers = view === "waiting" && waiting > skipped + outbox.size ? "The rest are with other reviewers." : "";
  let words = ["All caught up", "New documents will show here as they come."];
  if (id) words = ["That document is not kept", "It was erased, or it has expired."];
  else if (searching) words = ["Looking…", ""];
  else if (skipped) words = ["Only skipped documents are left", withOthers || "They wait for another reviewer, or for you."];
  else if (withOthers) words = ["Nothing is free just now", withOthers];
  else if (view === "doubted") words = ["No label is in doubt", "Past labels show here when the model comes to prefer another class."];
  setText("empty-title", words[0]);
  setText("empty-text", words[1]);
  setText("restore", skipped ? `Show the ${skipped.toLocaleString()} skipped again` : "");
}

function offerChoice(name) {
  const { choices } = offer.card;
  if (!choices.some((each) => each.name === name)) choices.push({ name, probability: null, terms: [] });
}

function choose(name) {
  if (running) return;
  if (!ticked) return save([name]);
  if (!ticked.delete(name)) ticked.add(name);
  offerChoice(name);
  drawChoices(offer, ticked, choose);
}

function searchClasses() {
  if (running) return;
  openClassSearch(offer, excerptOf(offer.card), ticked, (name, isNew) => {
    if (isNew) newClasses.push(name);
    if (!ticked?.has(name)) choose(name);
  });
}

function accept() {
  const labels = ticked ? [...ticked] : defaultLabels(offer.card);
  if (ticked || labels.length) save(labels);
  else searchClasses();
}

function save(labels) {
  const { card, served_at } = offer;
  const verdict = { id: card.id, version: card.version, labels, reviewer, replaces: labelsOf(card), served_at, new_classes: newClasses };
  act(async () => {
    if (await send({ verdict, excerpt: excerptOf(card) })) return load();
    const again = await call("open", { id: card.id });
    show(again, labels.filter((name) => Object.hasOwn(again.classes, name)));
  });
}

function skip() {
  if (shownGroup) return skipGroup();
  if (!offer?.card || !isInList()) return;
  act(async () => {
    const { card } = offer;
    await load({ skip: card.id });
    recent.steps.push({ id: card.id });
    report(["Skipped"], { excerpt: excerptOf(card) });
    drawProgress();
  });
}

async function undoLast() {
  if (!recent.steps.length) await recent.loaded;
  if (recent.steps.at(-1)?.ids) return undoGroup();
  const undone = await takeBack();
  if (!undone) return report(["There is nothing to take back."]);
  shownSearch = null;
  if (undone.offer.card && undone.offer.held) show(undone.offer, undone.labels);
  else await load();
}

// It follows a slip so quickly that the slip is often still being saved.
const undo = () => running !== undoLast && actSoon(undoLast);

function back() {
  const { id, ...place } = currentPlace();
  if (!byId("back").hidden) go(place);
}

function showSignIn(needsToken, refusal = "The service did not accept that token.") {
  const refused = needsToken && sessionStorage.getItem("token");
  if (needsToken) sessionStorage.removeItem("token");
  signedIn = false;
  shownSearch = null;
  showPanel("sign-in");
  byId("token-field").hidden = !needsToken;
  byId("token").required = needsToken;
  byId("refusal").textContent = refused ? refusal : "";
  byId("name").required = !needsToken;
  byId("name").value = reviewer;
  byId(reviewer && needsToken ? "token" : "name").focus();
}

function start() {
  signedIn = true;
  actSoon(async () => {
    tokenName = (await call("who", {})).name;
    reviewer = tokenName ?? reviewer;
    if (!reviewer) return showSignIn(false);
    loadRecent(reviewer);
    for (const label of unsent()) {
      report(["The label ", strong(listed(label.verdict.labels)), " was not saved yet, and is being sent again."], { excerpt: label.verdict.id }, "warn");
      await send(label);
    }
    await load();
  });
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
  other: searchClasses,
  skip,
  undo,
  back,
  who: () => running || showSignIn(tokenName !== null, ""),
  restore: () => actSoon(() => load({ restore_skipped: true }), "restore"),
};
for (const [id, action] of Object.entries(CLICKS)) byId(id).onclick = action;
for (const view of VIEWS) byId(`list-${view}`).onclick = () => go({ view });

const KEYS = {
  u: undo,
  s: skip,
  escape: back,
  d: () => go({ view: currentPlace().view === "waiting" ? "doubted" : "waiting" }),
  g: () => go({ view: "groups" }),
  f: () => go({ view: "find" }),
  o: () => go({ view: "overview" }),
};

addEventListener("keydown", (event) => {
  if (!signedIn || event.altKey || event.target.closest("dialog, input:not([type=checkbox]), select") || document.querySelector("dialog[open]")) return;
  const key = event.key.toLowerCase();
  // By its place too, for keyboards on which a digit needs Shift.
  const digit = /^[1-9]$/.test(key) ? key : event.shiftKey ? null : event.code.match(/^Digit([1-9])$/)?.[1];
  const choice = offer?.card?.choices[digit - 1];
  let action;
  if (event.ctrlKey || event.metaKey) action = key === "z" && !event.shiftKey && undo;
  else if (Object.hasOwn(KEYS, key)) action = KEYS[key];
  else if (shownGroup) action = groupAction(key, digit, event.target);
  else if (!offer?.card) return;
  else if (key === "/") action = searchClasses;
  else if (key === "enter") action = !event.target.closest("a, button:not([aria-checked])") && accept;
  else if (choice) action = () => choose(choice.name);
  if (!action) return;
  event.preventDefault();
  if (!event.repeat) action(); // A key that is held down labels one document.
});

// A page that is out of sight lets its lease run out, and may come back to find the document taken.
async function renewLease() {
  const card = offer?.card;
  if (document.hidden || running || !signedIn || !card || !isInList()) return;
  const { held } = await post("hold", { id: card.id }).catch(() => ({ held: true }));
  if (held || running || offer.card !== card) return;
  byId("search").close();
  report(["Another reviewer has"], { excerpt: excerptOf(card) });
  act(load);
}
setInterval(renewLease, RENEW_MILLISECONDS);
document.addEventListener("visibilitychange", renewLease);
addEventListener("beforeunload", (event) => (unsent().length || running === undoLast || due.has(undoLast)) && event.preventDefault());
addEventListener("pagehide", () => signedIn && post("hold", {}, { keepalive: true }).catch(() => {}));
addEventListener("hashchange", () => (takeTokenFromLink() ? location.reload() : actSoon(load)));

followSentLabels(
  ({ verdict }) => currentPlace().id === verdict.id && actSoon(load),
  (label, outcome) => actSoon(async () => outbox.has(label) && label.sent && conclude(label, outcome), label),
);

takeTokenFromLink();
// A proxy may add the token itself, and then this very page came without a refusal.
const hasToken = sessionStorage.getItem("token") || performance.getEntriesByType("navigation")[0]?.responseStatus === 200;
if (reviewer && hasToken) start();
else showSignIn(!hasToken);
if (hasToken && !reviewer) post("who", {}).then(({ name }) => name && start(), () => {});
