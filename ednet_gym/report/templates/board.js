"use strict";
// Submitted text enters the page through append(), as text nodes, never as markup.
const data = JSON.parse(document.getElementById("data").textContent);
const board = document.getElementById("board");
const selects = [...document.querySelectorAll("select")];
let sort = { key: "rank", sign: 1 };

function fill(node, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) node.setAttribute(name, value);
  node.append(...children);
  return node;
}
const html = (tag, attributes = {}, ...children) =>
  fill(document.createElement(tag), attributes, children);
const svg = (tag, attributes = {}, ...children) =>
  fill(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);
const fixed = (value) => (Math.abs(value) < 0.05 ? 0 : value).toFixed(1);

function intervalPlot(iqm, line, lowest) {
  const x = (value) => `${(100 * (value - lowest)) / (100 - lowest)}%`;
  const across = (from, to, kind) =>
    svg("line", { x1: x(from), x2: x(to), y1: "50%", y2: "50%", class: kind });
  return svg("svg", { class: "interval", "aria-hidden": "true" },
    across(lowest, 100, "axis"),
    svg("line", { x1: x(line), x2: x(line), y1: "-30%", y2: "130%", class: "beat" }),
    across(iqm.low, iqm.high, "mark"),
    svg("circle", { cx: x(iqm.value), cy: "50%", r: 1.8, class: "mark" }));
}

function profilePlot(row, line) {
  const [first, last] = [data.thresholds[0], data.thresholds.at(-1)];
  const x = (score) => 22 + (126 * (score - first)) / (last - first);
  const y = (share) => 78 - 70 * share;
  const curve = (shares, kind) => svg("polyline", {
    class: kind, points: shares.map((share, i) => `${x(data.thresholds[i])},${y(share)}`).join(" "),
  });
  const label = `Performance profile of ${row.name}`;
  return html("figure", {}, html("figcaption", {}, row.name),
    svg("svg", { viewBox: "0 0 160 106", role: "img", "aria-label": label },
      svg("polyline", { class: "axis", points: `22,${y(1)} 22,${y(0)} ${x(last)},${y(0)}` }),
      ...[-50, 0, 50, 100].map((score) => svg("text", { x: x(score), y: 90 }, score)),
      ...[0, 1].map((share) => svg("text", { x: 12, y: y(share) + 3 }, share)),
      svg("text", { x: 85, y: 103 }, "normalized score"),
      svg("text", { transform: "translate(12 43) rotate(-90)" }, "share"),
      curve(line.profile, "beat"), curve(row.profile, "curve")));
}

function tableRow(row, ranks, line, lowest) {
  const close = row.not_separated.map((name) => ranks.get(name)).sort((a, b) => a - b);
  const remark = row.reference ? "reference: knows the model"
    : !row.rank ? `${row.retrain} in retraining`
    : close.length ? `not separated from ${close.join(", ")}` : "";
  return html("tr", row.rank ? {} : { class: "apart" },
    html("td", {}, row.rank ?? "–"),
    html("td", {}, html("a", { href: `entries/${encodeURIComponent(row.name)}.html` }, row.name),
      html("small", {}, remark)),
    html("td", { class: "number" }, `${fixed(row.score)} `,
      html("span", {}, `[${fixed(row.iqm.low)}, ${fixed(row.iqm.high)}]`)),
    html("td", {}, intervalPlot(row.iqm, line, lowest)),
    html("td", { class: "wide" }, row.author),
    html("td", { class: "wide" }, row.reference ? "–" : row.retrain),
    html("td", { class: "number wide" }, fixed(row.seconds)));
}

function compare(a, b) {
  const [left, right] = [a[sort.key], b[sort.key]];
  const order = typeof left === "string" ? left.localeCompare(right) : left - right;
  return !a.rank - !b.rank || sort.sign * order || b.score - a.score;
}

function draw() {
  const view = data.views[selects.map((select) => select.value).join("/")];
  const rows = data.entries
    .map((entry, i) => ({ ...entry, ...view.rows[i], score: view.rows[i].iqm.value }))
    .sort(compare);
  const ranks = new Map(rows.map((row) => [row.name, row.rank]));
  const line = view.line.iqm.value;
  const lowest = Math.min(0, ...rows.map((row) => row.iqm.low));
  board.caption.textContent =
    `Interquartile mean of ${view.tasks * 5} runs. Line to beat: ${fixed(line)}`;
  board.querySelector(".plot").textContent = `${lowest.toFixed(0)} to 100`;
  board.tBodies[0].replaceChildren(...rows.map((row) => tableRow(row, ranks, line, lowest)));
  document.getElementById("profiles")
    .replaceChildren(...rows.filter((row) => row.rank).map((row) => profilePlot(row, view.line)));
}

for (const select of selects) select.addEventListener("change", draw);
for (const header of board.querySelectorAll("th[data-sort]")) {
  header.querySelector("button").addEventListener("click", () => {
    const key = header.dataset.sort;
    sort = { key, sign: key === sort.key ? -sort.sign : key === "score" ? -1 : 1 };
    board.querySelector("[aria-sort]").removeAttribute("aria-sort");
    header.setAttribute("aria-sort", sort.sign > 0 ? "ascending" : "descending");
    draw();
  });
}
// After "back", a browser restores the filters without a change event.
window.addEventListener("pageshow", draw);
board.hidden = false;
draw();
