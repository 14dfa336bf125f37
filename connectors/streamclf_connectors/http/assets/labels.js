// Sends labels, follows each until the service has saved or refused it, and takes labels back.

const FOLLOW_MILLISECONDS = 300;
const DAY_SECONDS = 24 * 3600;
const MOST_RECENT = 1000;
const MOST_IN_GROUP = 100;

// Labels that are not known to be saved: `verdict` is the request, and `sent` says that it is durable.
// They outlast a reload, without their `excerpt`. Sending one again is safe, since it is conditional.
const outbox = new Set(JSON.parse(sessionStorage.getItem("outbox")) ?? []);
const storeOutbox = () => sessionStorage.setItem("outbox", JSON.stringify([...outbox].map(({ verdict, sent }) => ({ verdict, sent }))));
const unsent = () => [...outbox].filter((each) => !each.sent);

// What Undo takes back, the latest last. A step has the `id`, `since` and `labels`, or no labels for a skip.
// The step of a group has all of its `ids` too.
const recent = { reviewer: null, steps: [], loaded: null, isCut: false };
let reported = null;

function report(message, about = {}, className = "") {
  reported = about;
  byId("actions").hidden = !signedIn;
  byId("last").replaceChildren(element("span", { className }, ...message), element("span", { className: "excerpt", dir: "auto" }, about.excerpt ?? ""));
}

// A reviewer's last day of labels comes from the service, so it is the same after a reload.
function loadRecent(reviewer) {
  if (recent.reviewer === reviewer) return;
  const steps = [];
  async function load() {
    const since = Date.now() / 1000 - DAY_SECONDS;
    const found = [];
    for await (const { hits } of parts("find", { by: reviewer, since })) {
      for (const { id, history } of hits) {
        const own = history.filter(({ by, time }) => by === reviewer && time >= since);
        found.push(...own.map(({ labels, time }) => ({ id, labels, since: time })));
      }
      if (found.length >= MOST_RECENT) break;
    }
    if (recent.steps !== steps) return;
    const isKnown = ({ id, since }) => steps.some((step) => step.labels && (step.ids ?? [step.id]).includes(id) && step.since <= since);
    // The labels of a group share their time.
    const together = [...Map.groupBy(found, ({ since, labels }) => JSON.stringify([since, labels])).values()];
    const earlier = together.filter((all) => !all.some(isKnown)).map((all) => (all.length > 1 && all.length <= MOST_IN_GROUP ? [{ ...all[0], ids: all.map(({ id }) => id) }] : all));
    steps.unshift(...earlier.flat().sort((a, b) => a.since - b.since));
    recent.isCut = found.length >= MOST_RECENT;
    drawProgress();
  }
  Object.assign(recent, { reviewer, steps, isCut: false });
  recent.loaded = load().catch(() => (recent.reviewer = null)); // It is tried again after signing in.
  byId("last").replaceChildren();
}

function drawProgress() {
  const onTheirWay = [...outbox].filter((each) => each.sent).length;
  const done = sum(recent.steps.filter((step) => step.labels && !outbox.has(step.label)).map((step) => step.ids?.length ?? 1));
  setText("count", done && ` · ${done.toLocaleString()}${recent.isCut ? "+" : ""} done`, onTheirWay > 1 && ` · ${onTheirWay} on their way`);
  byId("undo").disabled = !recent.steps.length;
}

// Records the label's status. One that is sent or saved can be undone.
function track(label, status, labels) {
  const { id, served_at: since, reviewer } = label.verdict;
  const stands = (label.sent = status === "sent") || status === "saved";
  const at = recent.steps.findIndex((step) => step.label === label || (step.labels && step.id === id && step.since >= since));
  if (at >= 0 && (stands || recent.steps[at].label === label)) recent.steps.splice(at, 1, ...(stands ? [{ id, since, labels, label }] : []));
  else if (stands && reviewer === recent.reviewer) recent.steps.push({ id, since, labels, label });
  if (!label.sent) outbox.delete(label);
  storeOutbox();
  drawProgress();
}

// Returns whether the reviewer is done with the document.
async function send(label) {
  outbox.add(Object.assign(label, { sent: false }));
  storeOutbox();
  try {
    return await conclude(label, await call("label", label.verdict));
  } catch (error) {
    if (error.status === 401) throw error;
    track(label, "refused");
    report([`Not saved. ${error.message}`], label, "bad");
    return false;
  }
}

async function conclude(label, { status, labels, present }) {
  const about = Object.assign(label, { excerpt: label.excerpt ?? label.verdict.id });
  const own = () => strong(listed(labels));
  const theirs = () => [strong(listed(present.labels)), " by ", isolated(present.by)];
  const wasSent = label.sent;
  const again = (changes) => send(Object.assign(label, { verdict: { ...label.verdict, ...changes } }));
  // The reviewer has gone on, and would miss a line that the next label overwrites.
  const refuse = (...cause) => {
    report(["Not saved. ", ...cause], about, "bad");
    return wasSent && askQuestion(["Not saved. ", ...cause], about.excerpt, ["OK"]);
  };
  if (status === "conflict") {
    if (await askQuestion(["Already labelled ", ...theirs()], about.excerpt, ["Keep ", strong(listed(present.labels))], ["Replace it with ", own()])) {
      return again({ replaces: present.labels });
    }
    report(["Kept ", ...theirs()], about);
  } else if (status === "no_class") {
    if (await askQuestion([own(), " is no longer a class"], about.excerpt, ["Choose another"], ["Bring it back"])) {
      return again({ new_classes: label.verdict.labels });
    }
    report(["Not saved. ", own(), " is no longer a class."], about, "bad");
  } else if (status === "barred") {
    await refuse(own(), " was split, or is no longer an allowed class.");
  } else if (status === "outranked") {
    await refuse("The name ", strong(label.verdict.reviewer), " counts as a program, which cannot replace ", ...theirs(), ".");
  } else if (status === "gone") {
    about.excerpt = "";
    await refuse("That document has changed, or is no longer kept.");
  } else if (status === "unchanged") {
    report(["Nothing changed: it is labelled ", ...theirs(), ". Only another person can confirm that."], about);
  } else if (!wasSent || reported === label) {
    report([status === "saved" ? "Saved " : "Sending ", own()], about);
  }
  track(label, status, labels);
  return !["no_class", "barred", "outranked"].includes(status);
}

// With Kafka a label is durable a moment before it is applied, or in a backlog long before.
// `onSaved` and `onRefused` get each label whose wait is over.
async function followSentLabels(onSaved, onRefused) {
  for (;;) {
    await pause(FOLLOW_MILLISECONDS);
    for (const label of [...outbox].filter((each) => each.sent)) {
      const outcome = await call("outcome", label.verdict).catch(() => ({ status: "sent" }));
      if (!outbox.has(label) || !label.sent) continue;
      if (outcome.status === "sent") {
        outbox.delete(label);
        outbox.add(label); // Another goes first next time, so that this one hides no outcome.
        break;
      }
      if (outcome.status === "saved") await conclude(label, outcome).then(() => onSaved(label));
      else onRefused(label, outcome);
    }
  }
}

// Takes back the latest step. Returns the offer of its document, and the labels that it had.
async function takeBack() {
  const step = recent.steps.at(-1);
  if (!step) return null;
  const { id, since, labels, label } = step;
  const wasOnItsWay = outbox.delete(label);
  storeOutbox();
  const { found } = labels ? await call("undo", { id, since, reviewer: recent.reviewer }) : {};
  recent.steps.splice(recent.steps.indexOf(step), 1);
  const offer = await call("open", { id });
  const about = { excerpt: offer.card && excerptOf(offer.card) };
  if (!offer.card) report(["Nothing to take back: that document was erased, or is no longer kept."], about, "bad");
  else if (!labels) report([offer.held ? "Back to" : "Another reviewer has"], about);
  else if (found || wasOnItsWay) report(["Took back ", strong(listed(labels)), offer.held ? "" : ". Another reviewer has the document"], about);
  else report([strong(listed(labels)), " had been taken back already"], about);
  return { offer, labels };
}
