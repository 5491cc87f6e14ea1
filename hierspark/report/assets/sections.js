// The sections of the report: a function for each, listed in order at the end of this file.
// One that has nothing to show returns false.

const map = taxonomyMap();
const riskName = hasPenalties ? "business risk" : "risk";
const finding = (kind, badge, ...text) =>
  element("div.finding", element(`span.badge.${kind}`, badge), element("p", text));
const named = (name, id) => (id == null ? "(empty or not in the taxonomy)" : [name ?? id, name && name !== id ? element("small", id) : null]);
const hasTexts = "example_texts" in run.tables.confusions;
const examples = hasTexts
  ? ["Examples", (row) => row.example_texts.map((text, at) => element("span.example", text, at < row.examples.length && element("small", `id ${row.examples[at]}`)))]
  : ["Example ids", (row) => element("small", (row.examples ?? []).join(", "))];
const rootAnswer = run.rootAdded ? "no answer" : "the root";
const rowCount = ["Rows", (row) => count(row.rows), true];
const riskParts = [["Risk", (row) => number(row.risk), true], ["Share", (row) => percent(row.share), true]];
const truthAndPrediction = [
  ["Truth", (row) => named(row.label_name, row.label)],
  ["Predicted", (row) => named(row.prediction_name, row.prediction)],
];

function verdict() {
  const { gates } = tables, failed = gates.filter((gate) => !gate.passed);
  const { headline, tone } = run.verdict;
  const role = (at) => [element("b", nameOf(at)), at === run.champion && " (the champion)"];
  // A gate without a threshold tests a challenger against the champion.
  const condition = (gate) => (gate.threshold == null
    ? [` as a challenger: it is ${gate.passed ? "not " : ""}significantly worse than `, role(run.champion)]
    : [`: ${gate.gate} `, element("small", `measured ${number(gate.value)}`)]);
  const section = element(`section.${tone}`,
    element("h1", headline),
    note([
      run.runId != null && `Run ${run.runId}`, plural(run.rows.used, "row"),
      run.rows.population && `a sample that stands for ${count(run.rows.population)}`,
      run.rows.rejected && `${count(run.rows.rejected)} rejected`, `${run.estimator} estimator`,
      run.ownMarginals ? "weights from this table's labels" : "weights from frozen marginals", `hierspark ${run.version}`,
    ].filter(Boolean).join(" · ")),
    [...failed, ...gates.filter((gate) => gate.passed)].map((gate) =>
      finding(gate.passed ? "good" : tone === "mixed" ? "caution" : "bad", gate.passed ? "passed" : "failed",
        element("b", nameOf(gate.classifier)), condition(gate))),
    where(tables.comparisons, { metric: run.mainRisk }).map((row) =>
      finding("plain", "compared", role(row.classifier),
        row.verdict === "undecided" ? " cannot be told from " : ` is ${row.verdict} than `, role(row.versus), " ",
        element("small", `${riskName} ${signed(row.difference)} (${range(row)}), adjusted p ${pValue(row.adjusted_p_value)}`))),
    run.cautions.map((text) => finding("caution", "caution", text)),
    tone === "mixed" && element("div.finding", note("Only classifiers that lost failed a gate. A job exits with 3 for any failed gate.")));
  return Object.assign(section, { id: "verdict" });
}

function pValue(p) {
  return p != null && p < 0.001 ? "< 0.001" : `= ${number(p)}`;
}

function metrics() {
  const answers = new Map([["baseline_constant", run.constantBaseline], ["baseline_root", run.rootAdded && rootAnswer]]);
  const heading = (at) => [tag(at), answers.get(nameOf(at)) ? ` (${answers.get(nameOf(at))})` : null];
  const all = unique(tables.metrics.map((row) => row.metric));
  const forSets = [["structured_distance", "Structured distance"], ["auprc", "AUPRC"]]
    .filter(([metric]) => !run.singlePath && tables.metrics.some((row) => row.metric === metric && row.value != null));
  return [
    note("With 95% intervals. Risk is the mean information, in nats, that a prediction misses or gets wrong, so lower is better.",
      ` The baselines always give ${rootAnswer}, or the best constant answer.`,
      run.topK.length > 0 && " The predictions are rankings: a top-K metric scores the best of the first K entries, and all others the first entry.",
      hasPenalties && " Business risk prices the same mistakes by the penalties. The best constant is that of the calibrated risk."),
    element("div.columns", [...TITLES].map(([metric, title]) => element("div", element("h3", title),
      intervalChart(classifiers.map((at) => metricRow(at, metric)), classifiers.map(nameOf), (row) => row.classifier, 25, 20)))),
    table(classifiersAndBaselines, [["Classifier", heading],
      ...[...TITLES, ...forSets].map(([metric, title]) => [title, (at) => estimateText(metricRow(at, metric)), true])]),
    !run.singlePath && note("Labels are sets of nodes: accuracy needs the whole set right. ", run.noStructuredDistance),
    element("details", element("summary", `All ${all.length} metrics`),
      table(all, [["Metric", (metric) => metric],
        ...classifiersAndBaselines.map((at) => [tag(at), (metric) => estimate(metricRow(at, metric)), true])])),
  ];
}

function penalised() {
  const held = tables.penalised.length / classifiers.length;
  const rows = (title, key) => [title, (row) => count(row[key]), true];
  const cost = (title, key) => [title, (row) => row[key].toLocaleString("en", { minimumFractionDigits: 2, maximumFractionDigits: 2 }), true];
  return held > 0 && [
    note("A listed node is charged the prices of its own edge and of all edges below it, summed over the rows that missed it, ",
      "that claimed it wrongly, and that had it right but erred inside it. So it includes any node listed below it, ",
      "and the share is of the whole business risk. Row weights, scaled to a mean of 1, count in the costs only.",
      run.penalisedCount > held && ` These are the ${count(held)} costliest of ${count(run.penalisedCount)}; the penalised_nodes table has them all.`),
    switched(classifiers, nameOf, (classifier) => table(where(tables.penalised, { classifier }), [
      ["Node", (row) => [map.link(row.node, row.name), row.name !== row.node && element("small", row.node)]],
      rows("True rows", "support"), rows("Missed", "missed_rows"), cost("Cost of missed", "missed_loss"),
      rows("Wrongly claimed", "wrong_rows"), cost("Cost of wrong", "wrong_loss"), cost("Cost inside", "inside_loss"),
      ["Share", (row) => percent(row.share), true]])),
  ];
}

// For each classifier, a line through the metric's values on the levels of the taxonomy.
function levelLines(shown, metric) {
  const levels = tables.metrics.filter((row) => row.metric.startsWith(`${metric}_level_`));
  const levelOf = (row) => Number(row.metric.split("_").at(-1));
  return shown.map((classifier) => {
    const rows = where(levels, { classifier });
    const trace = line(classifier, rows, levelOf, (row) => row.value, (row) => [`level ${levelOf(row)}: ${estimateText(row)}`]);
    return { ...trace, error_y: errorBars(rows, colourOf(classifier)) };
  });
}

function misses() {
  const kinds = [
    ["accuracy", "exact", "#3f9d7a"], ["too_general_rate", run.singlePath ? "too general" : "nodes missed", "#8fb8de"],
    ["too_specific_rate", run.singlePath ? "too specific" : "nodes added", "#f3c266"],
    ["off_path_rate", run.singlePath ? "off the path" : "both", "#cf5548"],
  ];
  const bars = kinds.map(([metric, kind, color]) => {
    const x = classifiers.map((at) => metricRow(at, metric).value);
    return {
      type: "bar", orientation: "h", x, y: classifiers, width: 0.6, marker: { color },
      text: x.map((rate) => (rate > 0.08 ? percent(rate) : "")), textposition: "inside", insidetextanchor: "middle",
      hovertext: x.map((rate, at) => hover(nameOf(at), `${kind}: ${percent(rate)}`)),
    };
  });
  const lines = levelLines(classifiers, "accuracy");
  const height = Math.max(170, 40 + 32 * classifiers.length);
  return element("div.columns",
    element("div", element("h3", "Where predictions land"),
      element("div.legend", kinds.map(([, kind, colour]) => swatch(colour, kind))),
      chart(height, bars, { barmode: "stack", xaxis: { tickformat: ".0%" }, yaxis: rowAxis(classifiers.map(nameOf)) })),
    lines[0].x.length > 0 && element("div", element("h3", run.singlePath ? "Accuracy by level" : "True nodes found, by level"), legend(classifiers),
      chart(height, lines, { xaxis: { dtick: 1, showgrid: false }, yaxis: { tickformat: ".1~%" } })));
}

function probabilities() {
  const shown = classifiers.filter((at) => ["log_loss", "confidence_error"].some((metric) => metricRow(at, metric).value != null));
  const overall = [["log_loss", "Log loss"], ["calibration_error", "Calibration error"], ["confidence_error", "Confidence error"]]
    .filter(([metric]) => shown.some((at) => metricRow(at, metric).value != null));
  const scored = shown.filter((at) => metricRow(at, "log_loss").value != null);
  const byLevel = (metric, title) => element("div", element("h3", title), legend(scored),
    chart(200, levelLines(scored, metric), { xaxis: { dtick: 1, showgrid: false }, yaxis: { rangemode: "tozero" } }));
  return shown.length > 0 && [
    note("Lower is better. An error is the mean gap between a stated probability and how often it comes true.",
      scored.length === 0 ? " Log loss, and figures by level, need the nodes' scores: predict with --scores."
        : run.singlePath ? " On each level, the labels are cut off at that depth." : " On each level, the binary log losses of its nodes are summed."),
    table(shown, [["Classifier", tag], ...overall.map(([metric, title]) => [title, (at) => estimateText(metricRow(at, metric)), true])]),
    scored.length > 0 && element("div.columns",
      byLevel("log_loss", "Log loss by level, in nats"), byLevel("calibration_error", "Calibration error by level")),
  ];
}

function costliest() {
  const shown = unique([...tables.subtrees, ...tables.confusions].map((row) => row.classifier));
  return shown.length > 0 && [
    note("Risk is the part of the classifier's calibrated risk that comes from these rows.",
      !run.singlePath && " A row counts in full in each subtree that holds one of its labels, so shares of subtrees overlap."),
    switched(shown, nameOf, (classifier) => {
      const subtrees = where(tables.subtrees, { classifier }), confusions = where(tables.confusions, { classifier });
      return [
        subtrees.length > 0 && [element("h3", "Subtrees"), table(subtrees, [
          ["Subtree", (row) => [map.link(row.node, row.name), element("small", row.path === row.name ? row.node : row.path)]],
          rowCount, ["Mean loss", (row) => number(row.mean_loss), true], ...riskParts, examples])],
        confusions.length > 0 && [element("h3", "Confusions"), table(confusions, [...truthAndPrediction, rowCount, ...riskParts, examples])],
      ];
    }),
  ];
}

function invented() {
  const shown = unique(tables.unknown.map((row) => row.classifier));
  return shown.length > 0 && [
    note(`Predictions that match no category of the taxonomy. They were scored as ${rootAnswer}`,
      run.topK.length > 0 ? ", or passed over after the first entry of a ranking." : "."),
    switched(shown, nameOf, (classifier) => {
      const rows = where(tables.unknown, { classifier });
      return [
        table(rows.slice(0, run.maxUnknown), [[`Predicted by ${nameOf(classifier)}`, (row) => row.prediction], rowCount,
          ["Share of rows", (row) => percent(row.rows / run.rows.used), true], ["Why it matches none", (row) => row.reason]]),
        rows.length > run.maxUnknown && note(`These are the ${run.maxUnknown} commonest; the unknown_predictions table has more.`),
      ];
    }),
  ];
}

function changes() {
  const pairs = where(tables.comparisons, { metric: "calibrated_risk" });
  const change = [hasPenalties ? "Change in calibrated risk" : "Change in risk", (row) => signed(row.risk), true];
  const title = (pair) => `${nameOf(pair.classifier)} against ${nameOf(pair.versus)}`;
  return pairs.length > 0 && switched(pairs, title, ({ classifier, versus }) => {
    const [subtrees, confusions] = ["subtree", "confusion"].map((kind) => where(tables.changes, { classifier, versus, kind }));
    return [
      note(`Paired differences: ${nameOf(classifier)} less ${nameOf(versus)}. A negative change in risk is an improvement.`),
      table(where(tables.comparisons, { classifier, versus }), [
        ["Metric", (row) => titleOf(row.metric)], ["Difference", (row) => signed(row.difference), true],
        ["95% interval", range, true], ["Adjusted p", (row) => pValue(row.adjusted_p_value).replace("= ", ""), true],
        ["Verdict", (row) => row.verdict]]),
      element("div.columns",
        subtrees.length > 0 && element("div", element("h3", "Subtrees"),
          table(subtrees, [["Subtree", (row) => map.link(row.label, row.label_name)], change])),
        confusions.length > 0 && element("div", element("h3", "Confusions"), table(confusions, [...truthAndPrediction, change]))),
    ];
  });
}

function slices() {
  const CHARTED = 12, sliceOf = (row) => row.slice ?? "(null)";
  const held = tables.slices.length / classifiers.length;
  return held > 0 && [
    note(`${titleOf(run.mainRisk)} in each slice. Those most surely bad come first, by the lower end of the interval.`,
      run.sliceCount > held && ` These are the ${count(held)} largest of ${count(run.sliceCount)}; the slices table has them all.`),
    switched(unique(tables.slices.map((row) => row.column)), String, (column) => [
      switched(classifiers, nameOf, (classifier) => {
        const rows = where(tables.slices, { column, classifier }).sort((a, b) => (b.low ?? 0) - (a.low ?? 0));
        const first = rows.slice(0, CHARTED);
        return [
          intervalChart(first, first.map(sliceOf), (row) => first.indexOf(row), 26, 40),
          table(rows, [[column, sliceOf], rowCount, [titleOf(run.mainRisk), estimateText, true],
            ...[...TITLES.keys()].slice(1).map((metric) => [titleOf(metric), (row) => number(row[metric]), true])]),
        ];
      }),
    ]),
  ];
}

function curve() {
  const shown = unique(tables.curve.map((row) => row.classifier));
  const traces = shown.map((classifier) =>
    line(classifier, where(tables.curve, { classifier }), (row) => row.specificity, (row) => row.correctness, (row) => [
      `confidence at least ${row.threshold}: ${percent(row.coverage)} of rows`,
      `correctness ${percent(row.correctness)}, specificity ${percent(row.specificity)}`,
      `calibrated risk ${number(row.calibrated_risk)}`]));
  const axis = (text) => ({ title: { text, standoff: 10 }, tickformat: ".1~%" });
  return shown.length > 0 && [
    note(`Each point gives ${rootAnswer} below some confidence. Correctness is the share of answers with no wrong node; specificity is their information, against that of the labels.`),
    legend(shown), chart(300, traces, { xaxis: axis("specificity"), yaxis: axis("correctness") }),
  ];
}

function trend() {
  const runs = [];
  for (const row of tables.trend) runs[row.run] = row;
  const ticks = runs.filter((_, at) => (runs.length - 1 - at) % Math.ceil(runs.length / 8) === 0);
  const describe = (row) => [
    `${row.run_id}, ${row.time}`, estimateText(row),
    [row.passed === false && "failed a gate", !row.comparable && "not comparable"].filter(Boolean).join(", ")];
  const traces = (metric) => classifiers.flatMap((classifier) => [true, false].map((comparable) => {
    const rows = where(tables.trend, { classifier, metric, comparable }), color = colourOf(classifier);
    const trace = line(classifier, rows, (row) => row.run, (row) => row.value, describe);
    return comparable ? { ...trace, error_y: errorBars(rows, color) }
      : { ...trace, mode: "markers", marker: { color, size: 8, symbol: "circle-open" } };
  }));
  const changes = taxonomyChanges(tables.trend);
  return runs.length > 1 && [
    note(`The last ${runs.length} runs.`, changes.sentence,
      tables.trend.some((row) => !row.comparable)
        && ` Hollow points ${changes.sentence ? "had another taxonomy or " : ""}were weighed by other marginals${hasPenalties ? " or priced by other penalties" : ""}, and are not comparable.`,
      run.ownMarginals && " Each run is weighed by its own labels, so its risk grows with its size."),
    switched(unique([...(hasPenalties ? [run.mainRisk] : []), ...tables.trend.map((row) => row.metric)]), titleOf, (metric) => [
      legend(classifiers),
      chart(280, traces(metric), {
        ...changes.layout,
        xaxis: { tickvals: ticks.map((row) => row.run), ticktext: ticks.map((row) => label(row.run_id, 20)), showgrid: false },
      })]),
  ];
}

function bounds() {
  const keys = Object.keys(run.tables.bounds).filter((key) => key !== "classifier");
  return tables.bounds.length > 0 && element("section", element("details",
    element("summary", "Bounds on the estimators"),
    note("The worst cases of Dekel (2009). They depend on beta, the marginal of the rarest prediction, and are loose when it is small."),
    table(keys, [["Bound", String], ...tables.bounds.map((row) => [tag(row.classifier), (key) => number(row[key]), true])])));
}

const section = (id, title, content) =>
  content && Object.assign(element("section", element("h2", title), content), { id });

document.querySelector("main").replaceWith(element("main",
  verdict(),
  section("metrics", "Metrics", metrics()),
  section("penalised", "What the penalised nodes cost", penalised()),
  section("misses", "How predictions miss", misses()),
  section("probabilities", "How well the probabilities hold", probabilities()),
  section("map", `Where the ${hasPenalties ? "calibrated " : ""}loss is`, map.content()),
  section("costliest", "What costs most", costliest()),
  section("invented", "Invented categories", invented()),
  section("changes", "What changed between classifiers", changes()),
  section("slices", "Slices", slices()),
  section("curve", "Specificity against correctness", curve()),
  section("trend", "Trend", trend()),
  bounds()));
