// The form for the selected node or edge.

import { button, edgeText, h, select } from "./dom.js";

/** @typedef {import("./canvas.js").Canvas} Canvas */

/** @type {[string, string][]} */
const ROLES = [
  ["feature", "feature: an input"],
  ["environment", "environment: what shifts"],
  ["label", "label: the choice"],
  ["nuisance", "nuisance: logged, never an input"],
  ["unseen", "unseen: hidden from the user"],
  ["latent", "latent: not logged"],
  ["selection", "selection: decides what is logged"],
];
/** @type {[string, string][]} */
const KINDS = [
  ["->", "→ causes"],
  ["<->", "↔ hidden common cause"],
  ["--", "— unsure which way"],
  ["o->", "∘→ cause, or hidden cause"],
  ["o-o", "∘—∘ any of the three"],
];
/** @type {Record<string, [Flag, string]>} */
const FLAGS = {
  environment: ["ordered", "Ordered in time"],
  label: ["drifts", "Its base rate drifts"],
  feature: ["atomic", "Atomic: a shift spares no part"],
  unseen: ["atomic", "Atomic: a shift spares no part"],
  latent: ["atomic", "Atomic: a shift spares no part"],
};

/** @param {string} label @param {string} value @param {(value: string) => unknown} change @param {string} [hint] */
function field(label, value, change, hint) {
  const input = h("input", { "data-id": label, value, placeholder: hint, spellcheck: "false", autocomplete: "off" });
  input.addEventListener("change", () => input.isConnected && change(input.value));
  return h("label", {}, h("span", {}, label), input);
}

/** @param {string} label @param {boolean} checked @param {(checked: boolean) => unknown} change */
function tick(label, checked, change) {
  const box = h("input", {
    type: "checkbox",
    "data-id": label,
    checked,
    onchange: (event) => change(event.target.checked),
  });
  return h("label", { class: "gr-tick" }, box, label);
}

/** @param {GraphNode} node @param {Canvas} canvas @param {Table | null} table */
export function nodeForm(node, canvas, table) {
  /** @param {Partial<GraphNode>} fields */
  const set = (fields) => canvas.send("node", { name: node.name, fields });
  /** @param {string} name */
  const rename = async (name) => {
    const { refusal } = await set({ name });
    const idle = !document.activeElement?.matches("input, select, textarea, button, g");
    if (!refusal && !canvas.selection) canvas.select({ node: name.trim().normalize() }, idle);
  };
  /** @param {string[]} columns */
  const setColumns = (columns) => set({ columns: columns.map((each) => each.trim()).filter(Boolean) });
  const chips = node.columns.map((column) =>
    button(`${column} ✕`, () => setColumns(node.columns.filter((each) => each !== column)), {
      class: "gr-chip",
      "aria-label": `Remove the column ${column}`,
    }),
  );
  /** @type {[string, string][]} */
  const free = (table?.columns ?? []).flatMap(([name, pattern]) =>
    node.columns.includes(pattern) ? [] : [[pattern, name]],
  );
  /** @type {[string, string][]} */
  const others = canvas.sketch.nodes.flatMap(({ name }) => (name === node.name ? [] : [[name, name]]));
  // A node without columns stands for the column of its own name, if the table has one.
  const own = (table?.columns ?? []).flatMap(([name, pattern]) => (name === node.name ? [pattern] : []));
  /** @param {string} column */
  const addColumn = (column) => setColumns([...new Set([...(node.columns.length ? node.columns : own), column])]);
  const [flag, words] = FLAGS[node.role] ?? [];
  const logged = node.role !== "latent" && node.role !== "selection";
  return [
    field("Name", node.name, rename),
    select("Role", ROLES, node.role, (role) => set({ role })),
    logged && field("Add a column", "", addColumn, "a name, or photo_*"),
    logged && table && select("From the table", [["", "Choose a column"], ...free], "", addColumn),
    node.role === "selection" &&
      field("Probability", node.probability ?? "", (probability) => set({ probability }), "its column, if known"),
    select("Draw an edge to", [["", "Choose a node"], ...others], "", (to) => canvas.join(node.name, to)),
    chips.length > 0 && h("div", { class: "gr-row gr-wide" }, ...chips),
    h(
      "div",
      { class: "gr-row gr-wide gr-last" },
      flag && tick(words, node[flag], (checked) => set({ [flag]: checked })),
      button("Delete", () => canvas.remove({ node: node.name }), { class: "gr-end" }),
    ),
  ];
}

/** @param {Edge} edge @param {Canvas} canvas */
export function edgeForm(edge, canvas) {
  const [a, arrow, b, maybe] = edge;
  return [
    h("strong", { class: "gr-title" }, edgeText(edge)),
    select("Kind", KINDS, arrow, (kind) => canvas.setEdge(edge, [a, kind, b, maybe])),
    h(
      "div",
      { class: "gr-row gr-wide gr-last" },
      tick("May be absent", maybe, (checked) => canvas.setEdge(edge, [a, arrow, b, checked])),
      button("Reverse", () => canvas.reverse(edge), { class: "gr-end", disabled: !["->", "o->"].includes(arrow) }),
      button("Delete", () => canvas.remove({ edge })),
    ),
  ];
}
