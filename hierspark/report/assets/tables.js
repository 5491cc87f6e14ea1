// The page of page.py: a verdict, a table for each section, and a trend.

function headline({ headline, lines, caution, passed }) {
  const tone = passed == null ? "" : passed ? ".good" : ".bad";
  return Object.assign(element(`section${tone}`,
    element("h1", headline),
    lines.map((text) => element("p.finding", text)),
    element("p.finding", element("span.badge.caution", "note"), element("span", caution))), { id: "verdict" });
}

function tableSection({ title, about, columns, counts, numbers }) {
  const cell = (name) => (row) => {
    if (Array.isArray(row[name])) return row[name].map((text) => element("small", text));
    return counts.includes(name) ? count(row[name]) : number(row[name]);
  };
  const rows = records(columns);
  return element("section", element("h2", title), note(about),
    rows.length > 0 && table(rows, Object.keys(columns).map((name) => [name, cell(name), numbers.includes(name)])));
}

function trendSection() {
  const ids = unique(tables.trend.map((row) => row.run_id));
  const ticks = ids.map((_, at) => at).filter((at) => (ids.length - 1 - at) % Math.ceil(ids.length / 8) === 0);
  const trace = (rows) => {
    const drawn = line(0, rows, (row) => row.run, (row) => row.value, (row) => [row.run_id, estimateText(row)]);
    const symbol = rows.map((row) => (row.comparable ? "circle" : "circle-open"));
    return { ...drawn, marker: { ...drawn.marker, symbol }, error_y: errorBars(rows, colourOf(0)) };
  };
  const changes = taxonomyChanges(tables.trend);
  return ids.length > 1 && element("section", element("h2", "Trend"),
    note(`The last ${ids.length} runs.`, changes.sentence,
      tables.trend.some((row) => !row.comparable) && " Hollow points had another model or taxonomy, and are not comparable."),
    switched(unique(tables.trend.map((row) => row.metric)), String, (metric) =>
      chart(280, unique(tables.trend.map((row) => row.taxonomy)).map((taxonomy) => trace(where(tables.trend, { metric, taxonomy }))), {
        ...changes.layout,
        xaxis: { tickvals: ticks, ticktext: ticks.map((at) => label(ids[at], 20)), showgrid: false },
      })));
}

document.querySelector("main").replaceWith(element("main",
  headline(run.verdict), run.sections.map(tableSection), trendSection()));
