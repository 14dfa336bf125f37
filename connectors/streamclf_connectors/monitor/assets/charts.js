// The charts, drawn by Plotly.
"use strict";

const PALETTE = [
  "#e8830c", "#1ba784", "#a35fd6", "#e0569b", "#22a6d1", "#a3a012",
  "#b5653a", "#5fb236", "#6f6ae8", "#d9534f", "#4d8c8c",
];
const CLASSES_CHARTED = 6;
const LEAST_SHARE_CHARTED = 0.05;

const theme = (name) => getComputedStyle(document.body).getPropertyValue(`--${name}`);

// Plotly reads some markup in its labels.
const plain = (text) => shortName(text).replaceAll("&", "&amp;").replaceAll("<", "&lt;");

// The served model, its learners and the baselines, each with the way it is drawn.
function predictors(figures) {
  const learners = Object.entries(figures.learners).map(([name, errors], index) => (
    { name, errors, line: { color: PALETTE[index % PALETTE.length], width: 1.25 } }
  ));
  const baselines = Object.entries(figures.baselines).map(([name, errors], index) => (
    { name, errors, baseline: true, line: { color: theme(index ? "warn" : "soft"), width: 1.25, dash: "dot" } }
  ));
  const served = { name: "served", errors: figures.served, line: { color: theme("ink"), width: 2.5 } };
  return [served, ...learners, ...baselines];
}

function plot(id, traces, { x, y, ...layout }) {
  const axis = { gridcolor: theme("rule"), zeroline: false, automargin: true, fixedrange: true };
  const titled = ({ title, ...rest }) => (
    { ...axis, ...rest, title: { text: title, standoff: 8, font: { size: 11 } } }
  );
  Plotly.react(id, traces, {
    margin: { l: 8, r: 12, t: 8, b: 8 },
    font: { family: getComputedStyle(document.body).fontFamily, size: 11, color: theme("soft") },
    paper_bgcolor: theme("card"),
    plot_bgcolor: theme("card"),
    hoverlabel: { bgcolor: `${theme("card")}cc`, bordercolor: theme("rule"), font: { color: theme("ink") }, namelength: -1 },
    showlegend: false,
    hoverdistance: -1,
    dragmode: false, // Or a swipe that starts on a chart would not scroll the page.
    xaxis: titled({ showgrid: false, showline: true, linecolor: theme("rule"), spikecolor: theme("soft"), spikethickness: 1, ...x }),
    yaxis: titled({ ticklabelstandoff: 4, ...y }),
    ...layout,
  }, { displayModeBar: false, responsive: true });
}

// Lines along the documents, with their legend under the heading.
function drawTraffic(id, figures, lines) {
  const { curve } = figures.traffic;
  const x = curve.map((point) => point.documents);
  const settled = curve.filter((point) => point.documents >= warmUp(figures.documents, figures));
  const top = Math.min(1.02, 1.25 * Math.max(0.01, ...lines.flatMap(({ of }) => settled.map(of))));
  fill(`${id}-legend`, ...lines.map(({ name, line }) => element("span", { title: name }, lineKey(line), shortName(name))));
  plot(id, lines.toReversed().map(({ name, of, line }) => (
    { x, y: curve.map(of), name: plain(name), line, mode: x.length > 1 ? "lines" : "markers" }
  )), {
    x: { title: "documents", tickformat: ",~r", hoverformat: ",d", rangemode: "nonnegative" },
    y: { range: [0, top], tickformat: ".1~%", hoverformat: ".1%" },
    hovermode: "x unified",
    // This chart counts only the model's answers.
    ...driftMarks(figures.drifts.map((drift) => ({ ...drift, x: drift.document - (drift.answered_by_rules ?? 0) })), "x", x[0]),
  });
}

const warmUp = (count, figures) => Math.min(0.1 * count, 2 * figures.window);

function drawEstimate(figures) {
  drawTraffic("estimate", figures, [
    { name: "all documents", of: (point) => point.estimated_error, line: { color: theme("accent"), width: 2.5 } },
    { name: "on labels", of: (point) => point.error_on_labels, line: { color: theme("soft"), width: 1.5, dash: "dot" } },
    { name: "target", of: () => allowedError(figures), line: { color: theme("good"), width: 1 } },
  ]);
}

function drawInput(figures) {
  const names = Object.entries(figures.traffic.class_shares).filter(([, share]) => share >= LEAST_SHARE_CHARTED)
    .sort((a, b) => b[1] - a[1]).slice(0, CLASSES_CHARTED).map(([name]) => name).sort();
  const share = (name) => ({ class_shares: shares }) => (Object.hasOwn(shares, name) ? shares[name] : null);
  drawTraffic("input", figures, [
    { name: "novel", of: (point) => point.novel_share, line: { color: theme("bad"), width: 2 } },
    { name: "for review", of: (point) => point.review_share, line: { color: theme("ink"), width: 2 } },
    ...names.map((name, index) => ({ name, of: share(name), line: { color: PALETTE[index], width: 1 } })),
  ]);
}

// `kind` is "rolling" or "total".
function drawErrors(id, figures, kind, hidden) {
  const positions = figures.curve.map((point) => point.labelled);
  const shown = predictors(figures).filter(({ name }) => !hidden.has(name));
  const errors = (name) => figures.curve.map((point) => point[kind][name] ?? null);

  // Every model starts near 100% and baselines stay there, so neither gets to set the scale.
  const models = shown.filter(({ baseline }) => !baseline);
  const settled = (models.length ? models : shown)
    .flatMap(({ name }) => errors(name).filter((_, index) => positions[index] >= warmUp(figures.judged, figures)));
  const top = Math.min(1.02, 1.25 * Math.max(0.01, ...settled));

  const traces = shown.toReversed().map(({ name, line }) => ({
    x: positions, y: errors(name), name: plain(name), line,
    mode: positions.length > 1 ? "lines" : "markers",
  }));
  plot(id, traces, {
    x: { title: "labelled documents", tickformat: ",~r", hoverformat: ",d", rangemode: "nonnegative" },
    y: { range: [0, top], tickformat: ".1~%", hoverformat: ".1%" },
    hovermode: "x unified",
    ...driftMarks(figures.drifts, "labelled", positions[0]),
  });
}

// `count` is what the chart's axis counts: "document" or "labelled".
function driftMarks(all, count, first) {
  const drifts = all.filter((drift) => drift[count] >= first);
  return {
    shapes: drifts.map((drift) => ({
      type: "line", x0: drift[count], x1: drift[count], yref: "paper", y0: 0, y1: 1,
      line: { color: theme("bad"), width: 1.25, dash: "4px,3px" },
    })),
    annotations: drifts.map((drift) => ({
      x: drift[count], xanchor: "right", yref: "paper", y: 1, showarrow: false,
      text: drifts.length > 8 ? "▾" : "drift",
      font: { color: theme("bad") },
      hovertext: `Document ${whole(drift.document)}, label ${whole(drift.labelled)}: error rose from ` +
        `${percent(drift.error_before)} to ${percent(drift.error_after)}`,
    })),
  };
}

function drawThroughput({ throughput, figures, seconds }) {
  let rates = throughput;
  if (rates.length < 2 && seconds) {
    const mean = { documents: figures.documents / seconds, labels: figures.labelled / seconds };
    rates = [{ elapsed: 0, ...mean }, { elapsed: seconds, ...mean }];
  }
  const now = seconds || !rates.length ? 0 : rates.at(-1).elapsed;
  const trace = (name, style) => ({
    x: rates.map((rate) => rate.elapsed - now), y: rates.map((rate) => rate[name]),
    name, mode: "lines", ...style,
  });
  const top = 1.2 * Math.max(1, ...rates.flatMap((rate) => [rate.documents, rate.labels]));
  plot("throughput", [
    trace("documents", { line: { color: theme("accent"), width: 2 }, fill: "tozeroy", fillcolor: `${theme("wash")}80` }),
    trace("labels", { line: { color: theme("good"), width: 1.5, dash: "4px,3px" } }),
  ], {
    x: seconds
      ? { title: "seconds", hoverformat: ".1f" }
      : { title: "seconds from now", hoverformat: ".0f", range: [Math.min(-10, (rates[0]?.elapsed ?? 0) - now), 0] },
    y: { range: [0, top], tickformat: ",~r", hoverformat: ",.0f" },
    hovermode: "x unified",
  });
}

function drawCalibration(figures) {
  const most = Math.max(...figures.calibration.map((bin) => bin.count));
  // A handful of answers says nothing, and would bend the line.
  const calibration = figures.calibration.filter((bin) => bin.count >= Math.min(5, most));
  const share = { range: [0, 1.05], tickformat: ".0%", dtick: 0.25 };
  plot("calibration", [
    { x: [0, 1], y: [0, 1], mode: "lines", hoverinfo: "skip", line: { color: theme("soft"), width: 1, dash: "dot" } },
    {
      x: calibration.map((bin) => bin.confidence),
      y: calibration.map((bin) => bin.accuracy),
      customdata: calibration.map((bin) => bin.count),
      mode: "lines+markers",
      cliponaxis: false,
      line: { color: theme("accent"), width: 1.5 },
      marker: { opacity: 1, size: calibration.map((bin) => 6 + 10 * Math.sqrt(bin.count / most)) },
      hovertemplate: "%{customdata:,} answers, %{x:.1%} sure, %{y:.1%} right<extra></extra>",
    },
  ], { x: { ...share, title: "confidence" }, y: { ...share, title: "right" } });
}

function drawCoverage({ traffic: { coverage: points }, automatic_share, automatic_precision }) {
  const coverage = points.length ? [{ ...points[0], coverage: 0 }, ...points] : [];
  const curve = {
    x: coverage.map((point) => point.coverage),
    y: coverage.map((point) => point.precision),
    customdata: coverage.map((point) => point.threshold),
    mode: "lines",
    line: { color: theme("accent"), width: 2 },
    hovertemplate: "confidence ≥ %{customdata:.3f}: %{x:.1%} answered, %{y:.1%} right<extra></extra>",
  };
  const served = {
    x: [automatic_share], y: [automatic_precision], mode: "markers+text", cliponaxis: false,
    text: [" without review "], textposition: automatic_share > 0.4 ? "bottom left" : "bottom right",
    marker: { color: theme("ink"), size: 8 },
    hovertemplate: "%{x:.1%} answered, %{y:.1%} right<extra></extra>",
  };
  const lowest = Math.min(0.99, automatic_precision ?? 1, ...curve.y);
  const room = 1 - lowest;
  plot("coverage", [curve, served], {
    x: { title: "share answered", range: [0, 1.03], tickformat: ".0%", dtick: 0.25 },
    y: { title: "right", range: [lowest - 0.2 * room, 1 + 0.05 * room], tickformat: ".1~%" },
  });
}
