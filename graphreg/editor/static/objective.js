// The objective beside the canvas: the formula, each node's reason, the mends and the open questions.

import { button, FATES, h, spelt } from "./dom.js";

/** @typedef {import("./canvas.js").Canvas} Canvas */
/** @typedef {import("./dom.js").Child} Child */

/**
 * An entry that lights up its path while it is pointed at or has the focus.
 * @param {Canvas} canvas @param {Path} path @param {string} id @param {Child[]} children
 */
export function pointing(canvas, path, id, ...children) {
  const [on, off] = [() => canvas.light(path), () => canvas.light(null)];
  const events = { onpointerenter: on, onpointerleave: off, onfocusin: on, onfocusout: off };
  return h("li", { tabindex: 0, "data-id": id, ...events }, ...children);
}

/** @param {string} title @param {Child[]} entries @param {Child} [lead] */
export const section = (title, entries, lead) =>
  entries.length > 0 && h("section", {}, h("h3", {}, title), lead, h("ul", {}, ...entries));

/** Set `Σ_k` with its subscript. @param {string} formula */
const typeset = (formula) =>
  formula.split(/(?<=Σ|\+ b)_([^\s,]+)/u).map((part, at) => (at % 2 ? h("sub", {}, part) : part));

/**
 * @param {State} state
 * @param {Advice | null} advice What comes a moment after the state; null until then.
 * @param {Canvas} canvas
 * @param {(text: string, what: string) => unknown} copy
 * @returns {Child[]}
 */
export function objectivePanel({ objective, lack }, advice, canvas, copy) {
  if (!objective) return [h("div", { class: "gr-verdict" }, h("h2", {}, "No objective yet"), h("p", {}, lack))];
  /** @param {number} choice */
  const choose = (choice) => () => canvas.send("choose", { choice });
  const verdict = h(
    "div",
    { class: `gr-verdict ${objective.formula ? "gr-valid" : "gr-refused"}`, "data-status": objective.status },
    h("h2", {}, objective.summary),
    objective.refusal && h("p", {}, objective.refusal),
    objective.formula &&
      h("p", { class: "gr-formula", "aria-label": objective.formula }, ...typeset(objective.formula)),
    objective.formula &&
      h(
        "div",
        { class: "gr-row" },
        button("Copy torch code", () => copy(advice?.torch ?? "", "The torch code"), { disabled: !advice }),
        button("Copy LaTeX", () => copy(advice?.latex ?? "", "The LaTeX"), { disabled: !advice }),
      ),
  );
  const reasons = objective.reasons.map(({ node, fate, text, path }) =>
    pointing(
      canvas,
      { ...path, nodes: [node, ...path.nodes] },
      `reason ${node}`,
      h(
        "div",
        { class: "gr-row" },
        h("strong", {}, spelt(node)),
        h("span", { class: `gr-fate gr-${fate}` }, FATES[fate]),
      ),
      h("p", {}, text),
      path.text && h("code", {}, path.text),
    ),
  );
  const rejected = objective.rejected.map(({ text, path }) => pointing(canvas, path, text, h("p", {}, text)));
  const mends = (advice?.mends ?? []).map(({ text, choice }) =>
    h("li", { class: "gr-bare" }, button(text, choose(choice), { class: "gr-choice" })),
  );
  const questions = (advice?.questions ?? []).map(({ text, meanwhile, path, answers }) =>
    pointing(
      canvas,
      path,
      text,
      h("strong", {}, text),
      ...answers.map((answer) =>
        h(
          "button",
          { type: "button", class: "gr-choice", onclick: choose(answer.choice) },
          h("code", {}, answer.edge),
          h("span", {}, answer.text),
        ),
      ),
      meanwhile && h("p", {}, `Until then, ${meanwhile}.`),
    ),
  );
  const wrong = section(objective.formula ? "What would be wrong" : "What refutes it", rejected);
  const notes = (advice?.notes ?? []).map((note) => h("li", { class: "gr-bare" }, h("p", {}, note)));
  return [
    verdict,
    !objective.formula && wrong,
    section("Mends", mends, h("p", {}, "Each gives a valid objective. Take one only if it is true of your users.")),
    section("Open questions", questions),
    section("Why", reasons),
    objective.formula && wrong,
    section("Also", notes),
  ];
}
