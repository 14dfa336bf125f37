// What the reader must know before trusting the figures.
"use strict";

const MANY_NOVEL = 0.08;
const CHECKED_CLASSES_NAMED = 5;

function sortedStream({ figures, seconds }) {
  return seconds != null && figures.order_gives_labels_away &&
    "The order of this stream gives its labels away: repeating the previous label is wrong only " +
    `${percent(figures.baselines["previous-label"].error_rate)} of the time. For an error that means something, ` +
    "replay it with --shuffle.";
}

function changedInput({ figures: { traffic } }) {
  return traffic.excess_novel_share > MANY_NOVEL &&
    `The input has changed: at least ${percent(traffic.excess_novel_share)} of the latest documents are unlike the examples.`;
}

function checkedClasses({ figures: { status: { checked_classes: checked } } }) {
  const names = checked.slice(0, CHECKED_CLASSES_NAMED).map(shortName).join(", ");
  const more = checked.length > CHECKED_CLASSES_NAMED ? ` and ${whole(checked.length - CHECKED_CLASSES_NAMED)} more` : "";
  return checked.length > 0 &&
    `Under check: ${names}${more}. Labels have contradicted confident answers, so more of those go to review.`;
}

function noLabels({ figures, is_scorer: isScorer }) {
  const since = figures.traffic.documents_since_label ?? (figures.judged ? 0 : figures.documents);
  return !isScorer && since >= figures.window && `No label has come for ${whole(since)} documents, so ` +
    (figures.judged ? "the figures that rest on labels are old." : "nothing has checked the estimated error.");
}

function onlyPrograms({ figures }) {
  return figures.judged_by_programs &&
    "The labels come from programs, so every figure measures agreement with a program, and not accuracy.";
}

function onlyComplaints({ figures }) {
  return figures.only_mistakes_labelled &&
    "Labels seem to come for wrong answers alone, so the error on labels reads too high. See --assume-correct-after.";
}

function stoppedTeacher({ teacher }) {
  if (teacher?.fault) return `${printable(teacher.fault)} Its documents wait.`;
  return teacher?.budget_left === 0 && "The teacher's budget is spent, so marked documents wait for people.";
}

function showNotices(view) {
  const notices = view.figures
    ? [stoppedTeacher, sortedStream, changedInput, checkedClasses, noLabels, onlyPrograms, onlyComplaints].map((notice) => notice(view)).filter(Boolean)
    : ["No figures yet. They appear once this process starts to read its input."];
  fill("notice", ...notices.map((text) => element("p", {}, text)));
  byId("notice").hidden = !notices.length;
}
