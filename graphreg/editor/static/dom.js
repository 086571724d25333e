// Building elements. A string always becomes a text node, so no name is ever read as markup.

/** @typedef {Node | string | null | undefined | false} Child */
/** @typedef {Record<string, string | number | boolean | null | undefined | ((event: any) => unknown)>} Attributes */

/**
 * @template {Element} E
 * @param {E} element
 * @param {Attributes} attributes A function listens to the event that its key names after "on".
 * @param {Child[]} children
 */
function filled(element, attributes, children) {
  for (const [key, value] of Object.entries(attributes)) {
    if (typeof value === "function") element.addEventListener(key.slice(2), value);
    else if (value !== false && value != null) element.setAttribute(key, value === true ? "" : String(value));
  }
  show(element, ...children);
  return element;
}

/**
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag
 * @param {Attributes} attributes
 * @param {Child[]} children
 */
export const h = (tag, attributes = {}, ...children) => filled(document.createElement(tag), attributes, children);

/**
 * @template {keyof SVGElementTagNameMap} Tag
 * @param {Tag} tag
 * @param {Attributes} attributes
 * @param {Child[]} children
 */
export const s = (tag, attributes = {}, ...children) =>
  filled(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);

/**
 * Replace an element's children. The focus goes to the new child that has the same `data-id`, or else to the element.
 * @param {Element} element
 * @param {Child[]} children
 */
export function show(element, ...children) {
  const active = element.contains(document.activeElement) ? document.activeElement : null;
  element.replaceChildren(...children.flatMap((child) => child || []));
  if (active && !element.contains(active)) {
    const again = byId(element, active.getAttribute("data-id") ?? "") ?? element.closest("[tabindex]");
    /** @type {HTMLElement | null} */ (again)?.focus({ preventScroll: true });
  }
}

/**
 * @param {Element} within
 * @param {string} id
 * @returns {HTMLElement | null}
 */
export const byId = (within, id) => within.querySelector(`[data-id="${CSS.escape(id)}"]`);

/**
 * @param {string} label
 * @param {(event: Event) => unknown} onclick
 * @param {Attributes} attributes
 */
export const button = (label, onclick, attributes = {}) =>
  h("button", { type: "button", "data-id": label, onclick, ...attributes }, label);

/**
 * A drop-down list with its label.
 * @param {string} label
 * @param {[string, string][]} options Each value, with its words.
 * @param {string} value
 * @param {(value: string) => unknown} change
 */
export function select(label, options, value, change) {
  const entries = options.map(([each, words]) => h("option", { value: each, selected: each === value }, words));
  const list = h(
    "select",
    { "data-id": label, "aria-label": label, onchange: (event) => change(event.target.value) },
    ...entries,
  );
  return h("label", {}, h("span", {}, label), list);
}

/** @param {string} name */
export const spelt = (name) => (name === "x_bar" || name === "xbar" ? "x̄" : name);

/** @type {Record<string, string>} */
const ARROWS = { "->": "→", "<->": "↔", "--": "—", "o->": "∘→", "o-o": "∘—∘" };

/** @param {Edge} edge */
export const edgeText = ([a, arrow, b, maybe]) => `${maybe ? "maybe " : ""}${a} ${ARROWS[arrow]} ${b}`;

/** The word for a fate, with a sign that needs no colour. @type {Record<string, string>} */
export const FATES = { keep: "✓ keep", penalize: "≈ penalize", drop: "✕ drop", cut: "⊣ cut" };
