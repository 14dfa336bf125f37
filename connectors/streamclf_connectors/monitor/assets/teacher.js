// The share that is answered without the teacher, and what people made of the teacher's answers.
"use strict";

function showTeacher({ teacher, figures }) {
  for (const section of document.querySelectorAll(".teacher")) section.hidden = !teacher;
  if (!teacher) return;
  const { record, tokens } = teacher;
  fill("teacher-note", `${whole(teacher.budget_left)} requests left, ${whole(tokens.prompt + tokens.completion)} tokens since the start`);
  fill("teacher-record",
    element("p", {}, `${counted(record.answers, "answer", "answers")}, of which ${whole(record.mended)} were mended. ` +
      `People checked ${whole(record.checked)} and disagreed with ${whole(record.wrong)}.`),
    element("ul", {}, ...record.confusions.map(({ said, truth, count }) => (
      element("li", {}, `${whole(count)} × `, named(said), " was really ", named(truth))
    ))));
  drawTraffic("alone", figures, [
    { name: "by the model alone", of: (point) => 1 - point.review_share, line: { color: theme("accent"), width: 2.5 } },
  ]);
}
