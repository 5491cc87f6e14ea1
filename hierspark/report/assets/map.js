// The taxonomy map: a treemap of the data from taxonomy_map.py, with a tile for each node.
// Plotly gets only the tiles in view, so a zoom is quick in any taxonomy.

const MAX_TILES = 500, MAX_CHILDREN = 150;
const HEAT = ["#eef3f6", "#fde9b8", "#f8b56c", "#e2673f", "#9c1f35"];

// Plotly would shrink a long name until it is illegible, so each is cut to its drawn tile.
function fittedLabels(plot, tiles) {
  const boxes = new Map([...plot.querySelectorAll("g.slice")].map((slice) => [slice.__data__.data.id, slice.__data__]));
  const parents = new Set(tiles.map((tile) => tile.parent));
  return tiles.map(({ node }) => {
    const { x0, x1, y0, y1 } = boxes.get(`n${node.at}`) ?? {};
    const letters = Math.floor((x1 - x0 - 8) / 5.9), height = Math.floor((y1 - y0 - 6) / 14.5);
    if (!(letters >= 6 && height >= 1)) return " ";
    const cut = (text) => ([...text].length > letters ? `${[...text].slice(0, letters - 1).join("")}…` : text);
    const lines = node.name.match(new RegExp(`\\S.{0,${letters - 1}}(?=\\s|$)|\\S+`, "gu")) ?? [];
    const last = parents.has(`n${node.at}`) ? 0 : height - 1;
    return [...lines.slice(0, last), lines.slice(last).join(" ")].map(cut).map(escapeTags).join("<br>").replace(/<br>$/, "") || " ";
  });
}

// Returns `content()`, which builds the section, and `link(id, text)`, a button that zooms to a node.
function taxonomyMap() {
  const { nodes: columns, losses, leftOut } = read("map-data");
  const nodes = records(columns).map((node, at) => ({ ...node, at, children: [] }));
  for (const node of nodes) nodes[node.parent]?.children.push(node);
  for (const node of nodes) node.children.sort((a, b) => b.rows - a.rows);
  const rowsIn = (some) => some.reduce((sum, node) => sum + node.rows, 0);

  // One colour scale serves all classifiers and zooms. It ignores tiny nodes, whose loss is noisy.
  const sizeable = nodes.filter((node) => node.rows >= nodes[0].rows / 1000);
  const sorted = losses.flatMap((loss) => sizeable.map((node) => loss[node.at] ?? 0)).sort((a, b) => a - b);
  const maxLoss = sorted[Math.floor(0.95 * sorted.length)] || sorted.at(-1) || 1;

  // Children too many to show go into a node of their own, which can be opened like any other.
  function childrenOf(node) {
    if (node.children.length > MAX_CHILDREN + 1) {
      const children = node.children.splice(MAX_CHILDREN);
      const rest = { name: `${count(children.length)} smaller nodes`, rows: rowsIn(children), parent: node.at, at: nodes.length, children, isRest: true };
      for (const loss of losses) {
        loss.push(children.reduce((sum, child) => sum + loss[child.at] * child.rows, 0) / rest.rows);
      }
      for (const child of children) child.parent = rest.at;
      nodes.push(rest);
      node.children.push(rest);
    }
    return node.children;
  }

  // The tiles of `focus` and two levels below it. A tile's size is its fraction of the map.
  function tilesOf(focus) {
    const tiles = [{ node: focus, parent: "", size: 1, level: 0 }];
    for (const { node, size, level } of tiles) {
      if (level === 2 || node.isRest && level || size < 0.004) continue;
      const children = childrenOf(node);
      if (tiles.length + children.length > MAX_TILES) continue;
      // In a DAG, or with label sets, children may hold more rows than their parent.
      const scale = (size * (1 - 1e-9)) / Math.max(node.rows, rowsIn(children));
      tiles.push(...children.map((child) => ({ node: child, parent: `n${node.at}`, size: child.rows * scale, level: level + 1 })));
    }
    return tiles;
  }

  const view = element("div");
  let focus = nodes[0], classifier = 0;

  function zoom(node) {
    focus = node;
    const tiles = tilesOf(focus), loss = losses[classifier], path = [];
    for (let above = focus; above; above = nodes[above.parent]) path.unshift(above);
    const trace = {
      type: "treemap", branchvalues: "total", pathbar: { visible: false }, tiling: { pad: 2 },
      ids: tiles.map((tile) => `n${tile.node.at}`), parents: tiles.map((tile) => tile.parent),
      values: tiles.map((tile) => tile.size), textinfo: "label", textfont: { size: 11 },
      labels: tiles.map(() => " "),
      hovertext: tiles.map(({ node }) => hover(
        node.node && node.node !== node.name && !(run.rootAdded && node.at === 0) ? `${node.name} (${node.node})` : node.name,
        `${plural(node.rows, "row")}, mean loss ${number(loss[node.at])}`,
        `${percent((node.rows / nodes[0].rows) || 0)} of all rows`)),
      marker: {
        colors: tiles.map((tile) => loss[tile.node.at] ?? 0), cmin: 0, cmax: maxLoss,
        colorscale: HEAT.map((colour, at) => [at / (HEAT.length - 1), colour]),
        line: { color: "white", width: 1 }, pad: { t: 21, l: 3, r: 3, b: 3 }, showscale: true,
        colorbar: { thickness: 10, outlinewidth: 0, title: { text: "mean loss (nats)", side: "right" } },
      },
    };
    const layout = { margin: { l: 0, r: 0, t: 4, b: 0 } };
    const old = view.querySelector(".js-plotly-plot");
    if (old) Plotly.purge(old);
    view.replaceChildren(
      element("nav", path.map((above) => button("button.link", above.name, () => zoom(above)))),
      chart(500, [trace], layout, (plot) => {
        plot.on("plotly_treemapclick", ({ points }) => {
          const clicked = nodes[points[0].id.slice(1)];
          const next = clicked === focus || !clicked.children.length ? nodes[clicked.parent] : clicked;
          setTimeout(() => zoom(next ?? focus));
          return false;
        });
        Plotly.restyle(plot, { labels: [fittedLabels(plot, tiles)] });
      }));
  }

  return {
    content: () => [
      note("Area is the number of rows labelled in a subtree, and colour their mean loss. Click to zoom.",
        leftOut > 0 && ` The ${count(leftOut)} nodes with the fewest rows and least loss are counted only in their ancestors; per_node has them all.`),
      switched(classifiers, nameOf, (chosen) => {
        classifier = chosen;
        queueMicrotask(() => zoom(focus));
        return null;
      }),
      view,
    ],
    link(id, text) {
      const node = nodes.find((candidate) => candidate.node === id);
      return !node ? text : button("button.link", text, () => {
        zoom(node);
        view.closest("section").scrollIntoView({ behavior: "smooth" });
      });
    },
  };
}
