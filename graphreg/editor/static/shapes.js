// How nodes and edges are drawn. Roles differ by shape, fates by a word, and kinds of edge by their ends and strokes.

import { edgeText, FATES, s, spelt } from "./dom.js";

const HALF_HEIGHT = 25;
const LONGEST_NAME = 24;
const ruler = /** @type {CanvasRenderingContext2D} */ (document.createElement("canvas").getContext("2d"));
ruler.font = "600 15px system-ui, sans-serif";

/** @param {string} name */
const label = (name) =>
  [...name].length > LONGEST_NAME ? `${[...name].slice(0, LONGEST_NAME - 1).join("")}…` : spelt(name);

/** @param {GraphNode} node */
const caption = (node) => (node.fate ? FATES[node.fate] : node.role);

/** @param {GraphNode} node */
export const halfWidth = (node) =>
  Math.max(node.role === "environment" ? 52 : 46, ruler.measureText(label(node.name)).width / 2 + 20);

/** The path of a role's outline, about the origin. @param {string} role @param {number} w Half its width. */
function outline(role, w) {
  const t = HALF_HEIGHT;
  /** @param {number} x @param {number} y */
  const oval = (x, y) => `M${-x},0a${x},${y} 0 1 0 ${2 * x},0a${x},${y} 0 1 0 ${-2 * x},0z`;
  /** @type {Record<string, string>} */
  const paths = {
    environment: `M${-w},0l14,${-t}H${w - 14}l14,${t}l-14,${t}H${14 - w}z`,
    label: oval(w, t + 2) + oval(w - 4, t - 2),
    latent: oval(w, t),
    nuisance: `M${-w},${12 - t}l12,-12H${w - 12}l12,12V${t - 12}l-12,12H${12 - w}l-12,-12z`,
    unseen: `M${-w},${4 - t}a${w},6 0 0 1 ${2 * w},0V${t - 4}a${w},6 0 0 1 ${-2 * w},0zm${2 * w},0a${w},6 0 0 1 ${-2 * w},0`,
    selection: `M${-w},${-t}H${w}l-12,${2 * t}H${12 - w}z`,
  };
  const box = `M${10 - w},${-t}H${w - 10}q10,0 10,10V${t - 10}q0,10 -10,10H${10 - w}q-10,0 -10,-10V${10 - t}q0,-10 10,-10z`;
  return paths[role] ?? box;
}

/** @param {GraphNode} node */
export function nodeShape(node) {
  const flags = /** @type {Flag[]} */ (["atomic", "ordered", "drifts"]).filter((flag) => node[flag]);
  const notes = [...flags, ...(node.probability ? ["weighed"] : [])].join(" · ");
  const low = node.role === "unseen" ? 4 : 0;
  return s(
    "g",
    {
      class: `gr-node gr-${node.role} gr-${node.fate ?? "plain"}`,
      transform: `translate(${node.at})`,
      "aria-label": [node.name, node.role, node.fate, notes].filter(Boolean).join(", "),
    },
    s("rect", {
      class: "gr-ring",
      x: -halfWidth(node) - 6,
      y: -32,
      width: 2 * halfWidth(node) + 12,
      height: 64,
      rx: 14,
    }),
    s("path", { class: "gr-outline", d: outline(node.role, halfWidth(node)) }),
    s("text", { class: "gr-name", y: low - 1 }, label(node.name)),
    s("text", { class: "gr-caption", y: low + 14 }, caption(node)),
    notes && s("text", { class: "gr-flags", y: HALF_HEIGHT + 15 }, notes),
  );
}

/** Where the line from a node's centre towards a point leaves it. @param {GraphNode} node @param {Point} to */
function border(node, [x, y]) {
  const [dx, dy] = [x - node.at[0], y - node.at[1]];
  const power = node.role === "feature" || node.role === "unseen" ? 8 : 2.6;
  const reach =
    (Math.abs(dx / (halfWidth(node) + 4)) ** power + Math.abs(dy / (HALF_HEIGHT + 5)) ** power) ** (1 / power);
  return /** @type {Point} */ ([node.at[0] + dx / (reach || 1), node.at[1] + dy / (reach || 1)]);
}

/**
 * The control point of an edge's curve: the first bend that clears every other node.
 * @param {GraphNode} a @param {GraphNode} b @param {GraphNode[]} nodes @param {number[]} bends
 * @returns {Point}
 */
function control(a, b, nodes, bends) {
  const [[ax, ay], [bx, by]] = [a.at, b.at];
  const length = Math.hypot(bx - ax, by - ay) || 1;
  const [ux, uy] = [(bx - ax) / length, (by - ay) / length];
  const between = nodes.flatMap((node) => {
    const [x, y] = [node.at[0] - ax, node.at[1] - ay];
    const [along, aside] = [(x * ux + y * uy) / length, y * ux - x * uy];
    return node !== a && node !== b && along > 0 && along < 1 && Math.abs(aside) < 150 ? [[along, aside]] : [];
  });
  const room = 38 * Math.abs(ux) + 58 * Math.abs(uy);
  const clears = (/** @type {number} */ bend) =>
    between.every(([along, aside]) => Math.abs(2 * along * (1 - along) * bend - aside) > room);
  const bend = bends.find(clears) ?? bends[0];
  return [(ax + bx) / 2 - uy * bend, (ay + by) / 2 + ux * bend];
}

/** @param {Point} at @param {Point} from @param {string} mark ">", "o" or anything else for a bare end. */
function tip(at, from, mark) {
  const transform = `translate(${at}) rotate(${(Math.atan2(at[1] - from[1], at[0] - from[0]) * 180) / Math.PI})`;
  if (mark === "o") return s("circle", { class: "gr-open", cx: -4, r: 4, transform });
  return "<>".includes(mark) && s("path", { class: "gr-head", d: "M1,0l-11,-4.5l2,4.5l-2,4.5z", transform });
}

/**
 * @param {Edge} edge
 * @param {Map<string, GraphNode>} nodes
 * @param {number} rank How many edges between the same nodes were drawn before it.
 */
export function edgeShape(edge, nodes, rank = 0) {
  const [tail, arrow, head, maybe] = edge;
  const [a, b] = [nodes.get(tail), nodes.get(head)];
  if (!a || !b) return s("g");
  const side = (tail < head ? 1 : -1) * (rank % 2 ? -1 : 1);
  const bends = [...(rank || arrow === "<->" ? [] : [0]), 60, -60, 100, -100, 150, -150, 210, -210];
  const middle = control(
    a,
    b,
    [...nodes.values()],
    bends.slice(rank > 2 ? 2 : 0).map((bend) => side * bend),
  );
  const [start, end] = [border(a, middle), border(b, middle)];
  const d = `M${start}Q${middle} ${end}`;
  const stroke = maybe ? "gr-maybe" : arrow === "<->" ? "gr-confounded" : "";
  const centre = [0, 1].map((axis) => (start[axis] + 2 * middle[axis] + end[axis]) / 4);
  return s(
    "g",
    { class: `gr-edge ${stroke}`, "aria-label": edgeText(edge) },
    s("path", { class: "gr-reach", d }),
    s("path", { class: "gr-line", d }),
    tip(start, middle, arrow[0]),
    tip(end, middle, arrow[arrow.length - 1]),
    (maybe || !["->", "<->"].includes(arrow)) && s("text", { class: "gr-doubt", x: centre[0], y: centre[1] + 5 }, "?"),
  );
}

/** @param {Sketch} sketch */
export function edgeShapes({ nodes, edges }) {
  const named = new Map(nodes.map((node) => [node.name, node]));
  /** @type {Map<string, number>} */
  const ranks = new Map();
  return edges.map((edge) => {
    const pair = JSON.stringify([edge[0], edge[2]].sort());
    ranks.set(pair, (ranks.get(pair) ?? -1) + 1);
    return edgeShape(edge, named, ranks.get(pair));
  });
}

/** The left, top, width and height of a box around some nodes. @param {GraphNode[]} nodes */
export function bounds(nodes) {
  if (!nodes.length) return [0, 0, 400, 300];
  const left = Math.min(...nodes.map((node) => node.at[0] - halfWidth(node))) - 16;
  const right = Math.max(...nodes.map((node) => node.at[0] + halfWidth(node))) + 16;
  const [top, bottom] = [Math.min, Math.max].map((end) => end(...nodes.map((node) => node.at[1])));
  return [left, top - 50, right - left, bottom - top + 100];
}

/** A small picture of a graph. @param {Sketch} sketch */
export const thumbnail = (sketch) =>
  s(
    "svg",
    { class: "gr-thumbnail", viewBox: bounds(sketch.nodes).join(" "), "aria-hidden": "true" },
    ...edgeShapes(sketch),
    ...sketch.nodes.map(nodeShape),
  );
