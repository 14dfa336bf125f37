// Draws a document and its choices.

const labelsOf = (card) => card.history.at(-1)?.labels ?? null;
// What Enter gives. A past label stays unless the reviewer picks another.
const defaultLabels = (card) => labelsOf(card) ?? card.answer;
const excerptOf = (card) => card.text.slice(0, 300).replace(/\s+/g, " ").trim() || card.id;

const drawText = (text, terms) => byId("text").replaceChildren(...highlighted(text, terms, true));

// A text that goes on below its box must not look whole.
function drawOverflow() {
  const { scrollTop, clientHeight, scrollHeight } = byId("text");
  byId("more").hidden = scrollHeight <= clientHeight + 1;
  byId("text").classList.toggle("goes-on", scrollTop + clientHeight < scrollHeight - 2);
}
byId("text").onscroll = drawOverflow;
new ResizeObserver(drawOverflow).observe(byId("text"));
byId("more").onclick = () => byId("text").classList.add("whole");

function drawDocument(card, isDoubted) {
  setText("id", card.id);
  const last = card.history.at(-1);
  const [name, meaning] = reasonWords(card.reason ?? (card.served ? "unmarked" : "unanswered"));
  setText("why", ...(last ? [] : [element("span", { className: "tag" }, name), " ", meaning]));
  const doubt = last?.by === "(teacher)" ? ", which no person has checked." : ", which the model now doubts.";
  setText("past", ...(last ? ["Labelled ", strong(listed(last.labels)), " by ", isolated(last.by), isDoubted ? doubt : "."] : []));
  byId("past").className = isDoubted ? "warn" : "";
  byId("text").classList.remove("whole");
  drawText(card.text, card.choices[0]?.terms ?? []);
  byId("text").scrollTop = 0;
  drawOverflow();
  const shown = [...card.text].length;
  setText("cut", shown < card.characters ? `The first ${shown.toLocaleString()} of ${card.characters.toLocaleString()} characters.` : "");
  setText("fields", ...card.fields.flatMap(([name, value]) => [element("dt", {}, name), element("dd", { dir: "auto" }, String(value))]));
  byId("similar").replaceChildren(
    ...card.similar.map(({ text, labels }) => element("li", {}, isolated(listed(labels), "tag"), element("p", { className: "prose" }, text))),
  );
  byId("neighbours").hidden = !card.similar.length;
}

// The answer that the document got, and then each of its labels.
function drawHistory({ served, reason, history }, isWanted) {
  const row = (isPresent, labels, ...details) => element("li", { className: isPresent ? "" : "replaced" }, isolated(labels ? listed(labels) : "no answer", "tag"), element("span", {}, ...details));
  const marked = reason ? `marked for review (${reasonWords(reason)[0].toLowerCase()})` : "not marked for review";
  byId("history").replaceChildren(...present([
    served && row(!history.length, served.labels, reason === "retired" ? "Its former class" : served.rule && reason !== "rule" ? "A rule" : `The model${served.labels ? `, ${percent(served.confidence)} sure` : ""}`, ` · ${marked}`, ...(served.rule ? [" · ", isolated(served.rule)] : [])),
    ...history.map(({ labels, by, time }, at) => row(at === history.length - 1, labels, isolated(by), " · ", timeOf(time))),
  ]));
  byId("record").hidden = !(isWanted && (served || history.length));
}

// `ticked` is a set with any-of labels, and otherwise null.
function drawChoices({ card, classes, takes_new_classes }, ticked, choose) {
  const buttons = card.choices.map(({ name, probability, terms }, index) => {
    const isDefault = !ticked && name === defaultLabels(card)[0];
    const now = labelsOf(card)?.includes(name) && element("span", { className: "tag" }, "present label");
    const button = element(
      "button",
      { className: isDefault ? "choice default" : "choice", title: Object.hasOwn(classes, name) ? classes[name] : "", onclick: () => choose(name) },
      index < 9 && element("kbd", {}, String(index + 1)),
      element("span", { className: "what" }, isolated(name, "class"), " ", now, terms.length && element("small", { dir: "auto" }, terms.join(" · "))),
      isDefault && element("kbd", {}, "Enter"),
      probability !== null && element("span", { className: "chance" }, percent(Math.min(Math.max(probability, 0.001), 0.999))),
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
  byId("no-classes").hidden = Object.keys(classes).length > 0;
  if (ticked) setText("save-text", ticked.size ? `Save ${counted(ticked.size, "class", "classes")}` : "Save with no class");
  const count = Object.keys(classes).length;
  setText("other-text", count > card.choices.length ? `Search all ${count.toLocaleString()} classes` : takes_new_classes ? "Add a class" : "Search the classes");
}
