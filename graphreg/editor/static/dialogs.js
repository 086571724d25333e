// What opens over the editor: the shipped graphs, a file's new name, a conflict on disk, downloads and the keys.

import { button, h } from "./dom.js";
import { thumbnail } from "./shapes.js";

const FORMATS = {
  Pictures: { svg: "SVG", png: "PNG", pdf: "PDF" },
  "Graph files": { yaml: "YAML", dot: "DOT", dagitty: "dagitty", gml: "GML", graphml: "GraphML" },
};
const KEYS = [
  ["Double-click, or N", "Add a node"],
  ["Drag a node's dot, or Shift-drag", "Draw an edge"],
  ["C on one node, then on another", "Draw an edge"],
  ["Tab, or [ and ]", "Go through the edges and nodes, or round the nodes"],
  ["Enter, then Esc", "Go to the selection's form, and back"],
  ["Drag, or the arrow keys", "Move the node, or else the view"],
  ["R, Delete", "Reverse the edge; delete the selection"],
  ["Wheel, + and −, 0, L", "Zoom; fit; lay the graph out"],
  ["Ctrl-Z, Ctrl-Shift-Z, Ctrl-S", "Undo, redo, save"],
];

/** A small picture that can be chosen. @param {Card} card @param {() => unknown} onclick @param {boolean} [current] */
export const cardButton = (card, onclick, current) =>
  h(
    "button",
    { type: "button", class: "gr-card", "data-id": card.key, "aria-current": current && "true", onclick },
    thumbnail(card),
    h("span", {}, card.name + (card.unsaved ? " •" : "")),
  );

export class Dialogs {
  element = h("dialog", { class: "gr-dialog" });

  /** @param {Send} send */
  constructor(send) {
    this.send = send;
  }

  /** @param {string} title @param {import("./dom.js").Child[]} content */
  open(title, ...content) {
    const close = button("Close", () => this.element.close(), { class: "gr-end" });
    this.element.setAttribute("aria-label", title);
    this.element.replaceChildren(h("div", { class: "gr-row" }, h("h2", {}, title), close), h("div", {}, ...content));
    if (!this.element.open) this.element.showModal();
    /** @type {HTMLElement | null} */ (this.element.lastElementChild?.querySelector("input, button") ?? close)?.focus();
  }

  /** A listener that closes the dialog, and then acts. @param {() => unknown} action */
  closing(action) {
    return () => {
      this.element.close();
      return action();
    };
  }

  /** @param {() => unknown} started */
  async gallery(started) {
    const { gallery = [] } = await this.send("gallery");
    /** @param {Card} card */
    const start = (card) => this.closing(() => this.send("start", { example: card.key }).then(started));
    this.open(
      "Start from a graph",
      h("p", {}, "Those named after a figure are from Feder et al., In the Eye of the Beholder."),
      h("div", { class: "gr-gallery" }, ...gallery.map((card) => cardButton(card, start(card)))),
      button("Keep the canvas as it is", this.closing(started)),
    );
  }

  /** Save, and ask what to do if that would lose something. @param {State} state */
  async save(state) {
    const { refusal } = await this.send("save");
    if (!refusal?.conflict) return;
    const { forcible } = refusal.conflict;
    const overwrite = this.closing(() => this.send("save", { force: true }));
    this.open(
      "Nothing was saved",
      h("p", {}, refusal.text),
      h(
        "div",
        { class: "gr-row" },
        button("Save as a new file", () => this.saveAs(state), { class: "gr-primary" }),
        forcible &&
          button(
            "Load the file's version",
            this.closing(() => this.send("reload")),
          ),
        forcible && button("Overwrite it", overwrite),
      ),
    );
  }

  /** @param {State} state */
  saveAs({ file, exists }) {
    const input = h("input", { value: exists ? file.replace(/(\.[^.]*)?$/, "_edited.yaml") : file, required: true });
    const error = h("p", { class: "gr-error", role: "alert" });
    /** @param {Event} event */
    const onsubmit = async (event) => {
      event.preventDefault();
      const { refusal } = await this.send("save", { name: input.value.trim() });
      error.textContent = refusal?.text ?? "";
      if (!refusal) this.element.close();
    };
    const field = h("label", {}, h("span", {}, "A new file, in the same folder"), input);
    this.open(
      "Save as",
      h("form", { class: "gr-form", onsubmit }, field, h("button", { class: "gr-primary" }, "Save")),
      error,
    );
  }

  downloads() {
    /** @param {string} format */
    const download = (format) => async () => {
      const { download: file } = await this.send("export", { format });
      if (file) h("a", { download: file.name, href: `data:application/octet-stream;base64,${file.base64}` }).click();
    };
    const groups = Object.entries(FORMATS).flatMap(([title, formats]) => [
      h("h3", {}, title),
      h(
        "div",
        { class: "gr-row" },
        ...Object.entries(formats).map(([key, name]) => button(name, this.closing(download(key)))),
      ),
    ]);
    this.open("Download", ...groups);
  }

  keys() {
    const rows = KEYS.map(([keys, effect]) => h("tr", {}, h("th", {}, keys), h("td", {}, effect)));
    this.open("Pointer and keys", h("table", {}, ...rows));
  }
}
