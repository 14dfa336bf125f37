// Builds the page's elements and phrases. Users' text only ever becomes text nodes.

const byId = (id) => document.getElementById(id);
const present = (children) => children.filter((child) => child || child === "");

function element(tag, properties = {}, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...present(children));
  return made;
}

function setText(id, ...children) {
  byId(id).replaceChildren(...present(children));
  byId(id).hidden = !children.some(Boolean);
}

// A long name breaks after an underscore, sooner than in the middle of a word.
const breakable = (name) => name.split(/(?<=_)/).flatMap((piece, at) => (at ? [element("wbr"), piece] : [piece]));
const isolated = (text, className = "") => element("bdi", { className }, ...breakable(text));
const strong = (text) => element("b", {}, isolated(text));
const listed = (labels) => labels.join(", ") || "no class";
const percent = (share) => (!share ? "0%" : share < 0.005 ? "<1%" : share > 0.995 && share < 1 ? ">99%" : `${Math.round(100 * share)}%`);
const counted = (count, one, many = `${one}s`) => `${count.toLocaleString()} ${count === 1 ? one : many}`;

function timeOf(seconds) {
  const date = new Date(1000 * seconds);
  const year = date.getFullYear() === new Date().getFullYear() ? undefined : "numeric";
  return element("time", {}, date.toLocaleString([], { year, month: "short", day: "numeric", hour: "numeric", minute: "2-digit" }));
}

// Why a document waits: in a few words, and in a sentence. The last two are not marked for review.
const REASONS = {
  unsure: ["Unsure", "The model was not sure enough of its answer."],
  novel: ["Unfamiliar", "It is unlike the examples that the model has learned."],
  audit: ["Spot check", "It was picked at random, to measure how often confident answers are right."],
  check: ["Extra check", "Recent labels have contradicted answers like this one."],
  retired: ["Class is gone", "Its class was split or is no longer allowed, so it needs another."],
  rule: ["By rule", "A rule sends every document like this one to review."],
  unmarked: ["Needs no review", "The model was sure enough of its answer."],
  unanswered: ["Not answered here", "This service keeps no answer for it."],
};
const reasonWords = (reason) => REASONS[reason] ?? [reason, ""];

// These scripts have no spaces, so their terms may stand anywhere.
const UNSPACED = /[\p{sc=Han}\p{sc=Hiragana}\p{sc=Katakana}\p{sc=Hangul}\p{sc=Thai}\p{sc=Lao}\p{sc=Khmer}\p{sc=Myanmar}]/u;

function termPattern(term, wholeWords) {
  const words = term.trim().split(/\s+/).map((word) => word.replace(/[\\^$.*+?()[\]{}|/]/g, "\\$&"));
  const joined = words.join("[^\\p{L}\\p{N}]{0,3}");
  return wholeWords && !UNSPACED.test(term) ? `(?<![\\p{L}\\p{N}])${joined}(?![\\p{L}\\p{N}])` : joined;
}

// The text as nodes, with the terms marked.
function highlighted(text, terms, wholeWords) {
  const patterns = terms.filter((term) => term.trim()).sort((a, b) => b.length - a.length).map((term) => termPattern(term, wholeWords));
  const pieces = patterns.length ? text.split(new RegExp(`(${patterns.join("|")})`, "iu")) : [text];
  return pieces.map((piece, index) => (index % 2 ? element("mark", {}, piece) : piece)).filter(Boolean);
}

// Resolves to true for `yes`, and to false for `no` or Escape. No button has the focus at first,
// since the reviewer's next key may be on its way already.
function askQuestion(title, excerpt, no, yes = []) {
  const dialog = byId("dilemma");
  setText("dilemma-title", ...title);
  setText("dilemma-excerpt", excerpt);
  setText("dilemma-no", ...no);
  setText("dilemma-yes", ...yes);
  byId("dilemma-no").onclick = () => dialog.close();
  byId("dilemma-yes").onclick = () => dialog.close("yes");
  dialog.onkeydown = (event) => {
    const button = { ArrowLeft: "no", ArrowUp: "no", ArrowRight: "yes", ArrowDown: "yes" }[event.key];
    if (button) byId(`dilemma-${button}`).focus();
  };
  dialog.returnValue = "";
  dialog.showModal();
  byId("dilemma-title").focus();
  screenChanged();
  return new Promise((resolve) => (dialog.onclose = () => resolve(dialog.returnValue === "yes")));
}
