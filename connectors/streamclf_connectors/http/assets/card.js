// Draws a document and its choices. Users' text only ever becomes text nodes.

const byId = (id) => document.getElementById(id);

function element(tag, properties = {}, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children.filter((child) => child || child === ""));
  return made;
}

function setText(id, ...children) {
  byId(id).replaceChildren(...children);
  byId(id).hidden = !children.some(Boolean);
}

const isolated = (text, className = "") => element("bdi", { className }, text);
const listed = (labels) => labels.join(", ") || "no class";
const percent = (share) => (share < 0.005 ? "<1%" : share > 0.995 ? ">99%" : `${Math.round(100 * share)}%`);

// These scripts have no spaces, so their terms may stand anywhere.
const UNSPACED = /[\p{sc=Han}\p{sc=Hiragana}\p{sc=Katakana}\p{sc=Hangul}\p{sc=Thai}\p{sc=Lao}\p{sc=Khmer}\p{sc=Myanmar}]/u;

function termPattern(term) {
  const words = term.trim().split(/\s+/).map((word) => word.replace(/[\\^$.*+?()[\]{}|/]/g, "\\$&"));
  const joined = words.join("[^\\p{L}\\p{N}]{0,3}");
  return UNSPACED.test(term) ? joined : `(?<![\\p{L}\\p{N}])${joined}(?![\\p{L}\\p{N}])`;
}

function drawText(text, terms) {
  const patterns = terms.filter((term) => term.trim()).sort((a, b) => b.length - a.length).map(termPattern);
  const parts = patterns.length ? text.split(new RegExp(`(${patterns.join("|")})`, "iu")) : [text];
  const nodes = parts.map((part, index) => (index % 2 ? element("mark", {}, part) : part));
  byId("text").replaceChildren(...nodes.filter(Boolean));
}

function drawDocument(card) {
  setText("id", card.id);
  byId("audit").hidden = !card.audited;
  const by = card.labelled_by ? [" by ", isolated(card.labelled_by)] : [];
  setText("past", ...(card.labels ? ["Labelled ", element("b", {}, isolated(listed(card.labels))), ...by, ", which the model now doubts."] : []));
  drawText(card.text, card.choices[0]?.terms ?? []);
  byId("text").scrollTop = 0;
  const shown = [...card.text].length;
  setText("cut", shown < card.characters ? `The first ${shown.toLocaleString()} of ${card.characters.toLocaleString()} characters.` : "");
  setText("fields", ...card.fields.flatMap(([name, value]) => [element("dt", {}, name), element("dd", { dir: "auto" }, String(value))]));
  byId("similar").replaceChildren(
    ...card.similar.map(({ text, labels }) => element("li", {}, isolated(listed(labels), "tag"), element("p", { dir: "auto" }, text))),
  );
  byId("neighbours").hidden = !card.similar.length;
}

// `ticked` is a set with any-of labels, and otherwise null.
function drawChoices({ card, classes, takes_new_classes }, ticked, choose) {
  const buttons = card.choices.map(({ name, probability, terms }, index) => {
    const isDefault = !ticked && name === defaultLabels(card)[0];
    const now = card.labels?.includes(name) && element("span", { className: "tag" }, "present label");
    const button = element(
      "button",
      { className: isDefault ? "choice default" : "choice", title: Object.hasOwn(classes, name) ? classes[name] : "", onclick: () => choose(name) },
      index < 9 && element("kbd", {}, String(index + 1)),
      element("span", { className: "what" }, isolated(name, "class"), " ", now, terms.length && element("small", { dir: "auto" }, terms.join(" · "))),
      isDefault && element("kbd", {}, "Enter"),
      probability !== null && element("span", { className: "chance" }, percent(probability)),
    );
    button.style.setProperty("--share", `${100 * probability}%`);
    button.onpointerenter = (event) => event.pointerType === "mouse" && getSelection().isCollapsed && drawText(card.text, terms);
    if (ticked) Object.assign(button, { role: "checkbox", ariaChecked: ticked.has(name) });
    return button;
  });
  const focused = [...byId("choices").children].indexOf(document.activeElement);
  byId("choices").replaceChildren(...buttons);
  if (ticked) buttons[focused]?.focus();
  setText("question", ticked ? "Which classes apply?" : "Which class is it?");
  byId("save").hidden = !ticked;
  if (ticked) setText("save-text", ticked.size ? `Save ${ticked.size} ${ticked.size > 1 ? "classes" : "class"}` : "Save with no class");
  const count = Object.keys(classes).length;
  setText("other-text", count > card.choices.length ? `Search all ${count.toLocaleString()} classes` : takes_new_classes ? "Add a class" : "Search the classes");
}

// What Enter gives. A past label stays unless the reviewer picks another.
const defaultLabels = (card) => card.labels ?? card.answer;
