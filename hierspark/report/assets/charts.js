// The Plotly charts that the sections have in common.

// Plotly reads some tags in its labels, so users' text reaches it only through `escapeTags`.
const escapeTags = (text) => text.replaceAll("&", "&amp;").replaceAll("<", "&lt;").replaceAll(">", "&gt;");
function label(text, maxLength = 24) {
  const letters = [...text], half = maxLength >> 1;
  return escapeTags(letters.length > maxLength ? [...letters.slice(0, half), "…", ...letters.slice(1 - half)].join("") : text);
}
const wrapped = (text, width) =>
  (text.match(new RegExp(`\\S.{0,${width - 1}}(?=\\s|$)|\\S{1,${width}}`, "gu")) ?? []).map(escapeTags).join("<br>");
const hover = (...lines) => lines.map((line) => wrapped(line, 60)).join("<br>");

// A chart, which is drawn once it is in the page and has a width.
function chart(height, traces, layout = {}, onDrawn = () => {}) {
  if (typeof Plotly === "undefined") return note("This chart needs plotly where the job runs: pip install plotly");
  const holder = element("div");
  holder.style.height = `${height}px`;
  const axis = { gridcolor: "#edf0f3", zeroline: false, automargin: true, fixedrange: true };
  const whole = {
    font: { family: getComputedStyle(document.body).fontFamily, size: 12, color: "#465261" },
    margin: { l: 4, r: 12, t: 6, b: 26 }, showlegend: false, hovermode: "closest",
    hoverlabel: { bgcolor: "white", bordercolor: "#c5ccd6", align: "left", font: { color: "#1c2530" } },
    ...layout, xaxis: { ...axis, ...layout.xaxis }, yaxis: { ...axis, ...layout.yaxis },
  };
  queueMicrotask(() => holder.isConnected && Plotly
    .newPlot(holder, traces.map((trace) => ({ hoverinfo: "text", ...trace })), whole, { displayModeBar: false, responsive: true })
    .then(onDrawn));
  return holder;
}

// Rows are placed by number, so that labels which look alike or like numbers stay apart.
const rowAxis = (texts, maxLength) => ({
  tickvals: texts.map((_, at) => at), ticktext: texts.map((text) => `${label(text, maxLength)}  `),
  range: [texts.length - 0.5, -0.5], showgrid: false,
});

// The first run of each new taxonomy in a trend, a sentence about them, and the lines that mark them.
function taxonomyChanges(trend) {
  const runs = [];
  for (const row of trend) runs[row.run] = row;
  const changes = runs.filter((row, at) => at > 0 && row.taxonomy !== runs[at - 1].taxonomy);
  const place = (row) => row.run - 0.5;
  return {
    sentence: changes.length > 0
      && ` The taxonomy changed before ${changes.map((row) => label(row.run_id, 40)).join(", ")}: a step across a dashed line is no regression or gain.`,
    layout: {
      shapes: changes.map((row) => ({
        type: "line", x0: place(row), x1: place(row), yref: "paper", y0: 0, y1: 1, line: { color: "#465261", width: 1, dash: "dash" },
      })),
      annotations: changes.map((row) => ({
        text: "new taxonomy", x: place(row), xanchor: "left", yref: "paper", y: 1, yanchor: "top", showarrow: false,
      })),
    },
  };
}

const errorBars = (rows, color) => ({
  array: rows.map((row) => (row.high == null ? null : row.high - row.value)),
  arrayminus: rows.map((row) => (row.low == null ? null : row.value - row.low)),
  color, thickness: 1.5, width: 3,
});

// A point and an interval for each row, on the line `lineOf(row)` of those that `texts` name.
function intervalChart(rows, texts, lineOf, lineHeight, maxLength) {
  const traces = unique(rows.map((row) => row.classifier)).map((classifier) => {
    const own = where(rows, { classifier }), color = colourOf(classifier);
    return {
      type: "scatter", mode: "markers", x: own.map((row) => row.value), y: own.map(lineOf),
      marker: { color, size: 8 }, error_x: errorBars(own, color),
      hovertext: own.map((row) => hover(nameOf(classifier), estimateText(row))),
    };
  });
  return chart(34 + lineHeight * texts.length, traces, { yaxis: rowAxis(texts, maxLength) });
}

const line = (classifier, rows, x, y, describe) => ({
  type: "scatter", mode: "lines+markers", x: rows.map(x), y: rows.map(y),
  line: { color: colourOf(classifier), width: 2 }, marker: { color: colourOf(classifier), size: 7 },
  hovertext: rows.map((row) => hover(nameOf(classifier), ...describe(row))),
});
