// The editor: it sends each edit to Python, and shows the answer in every panel.

import { Canvas } from "./canvas.js";
import { cardButton, Dialogs } from "./dialogs.js";
import { button, h, show } from "./dom.js";
import { edgeForm, nodeForm } from "./inspector.js";
import { objectivePanel } from "./objective.js";
import { Source } from "./source.js";
import { TablePanel } from "./table.js";

const ADVICE_DELAY = 120; // milliseconds without an edit, before the slower part is asked for
const GONE = "The editor has stopped. Its edits are kept, and offered when it opens this file again.";

export class Editor {
  /** @type {State | null} */ state = null;
  /** @type {Advice | null} */ advice = null;
  /** Which of a folder's graphs is open. */ key = "0";
  /** Messages go one at a time, so that each edit builds on the last. @type {Promise<unknown>} */ queue =
    Promise.resolve();
  inspected = "";
  timer = 0;

  /** @param {Transport} transport */
  constructor(transport) {
    this.transport = transport;
    this.send = this.send.bind(this);
    this.header = h("header");
    this.inspector = h("div", { class: "gr-inspector gr-form", role: "group", "aria-label": "Selection" });
    this.message = h("p", { class: "gr-message", role: "status" });
    this.hint = h("p", { class: "gr-hint" });
    this.objective = h("div", { tabindex: -1 });
    this.users = h("nav", { class: "gr-users", "aria-label": "Users' graphs", tabindex: -1 });
    this.source = new Source(this.send);
    this.dialogs = new Dialogs(this.send);
    this.canvas = new Canvas(this.send, {
      selected: () => this.drawInspector(),
      inspect: () => this.focusInspector(),
      say: (words) => this.say(words),
    });
    this.table = new TablePanel(this.canvas);
    const stage = h("div", { class: "gr-stage" }, this.tools(), this.canvas.element, this.hint, this.message);
    const side = h("aside", { "aria-label": "Objective" }, this.table.element, this.objective);
    this.element = h(
      "div",
      { class: "gr", "data-lm-suppress-shortcuts": "true", onkeydown: (event) => this.shortcut(event) },
      h("div", { class: "gr-frame" }, this.header, stage, this.inspector, this.users, side, this.source.element),
      this.dialogs.element,
    );
  }

  /** Show the graph, or a choice of graphs if there is nothing yet. */
  async start() {
    const { state } = await this.send("state");
    this.canvas.fit();
    if (state?.hasTable) this.table.run("describe");
    else if (state && !state.exists && !state.nodes.length && !state.error) this.examples();
  }

  /** @type {Send} */
  send(action, args = {}) {
    const answered = this.queue.then(async () => {
      const message = { action, arguments: args, key: this.key, revision: this.state?.revision };
      const reply = await this.transport(message).catch(() => /** @type {Reply} */ ({ refusal: { text: GONE } }));
      if (reply.state) this.draw(reply.state);
      if (reply.advice) this.drawAdvice(reply.advice);
      if (reply.refusal && !reply.refusal.conflict) this.refuse(reply.refusal);
      return reply;
    });
    this.queue = answered.catch(reportError);
    return answered;
  }

  /** @param {State} state */
  draw(state) {
    const before = this.state;
    this.state = state;
    if (JSON.stringify([state.objective, state.edges]) !== JSON.stringify([before?.objective, before?.edges]))
      this.advice = null;
    this.say(state.notice === before?.notice ? "" : state.notice);
    this.canvas.sketch = state;
    if (state.hasTable) this.table.mark();
    this.canvas.draw();
    if (this.canvas.fitted) this.canvas.fit();
    this.source.draw(state);
    this.drawHeader(state);
    this.drawObjective(state);
    const tips = ["Double-click to add a node.", "Drag from a node's dot to draw an edge.", ""];
    this.hint.textContent = tips[state.edges.length ? 2 : state.nodes.length > 1 ? 1 : 0];
    clearTimeout(this.timer);
    this.timer = setTimeout(() => this.send("advice"), ADVICE_DELAY);
  }

  /** @param {State} state */
  drawHeader(state) {
    const saved = state.unsaved ? "Unsaved edits" : state.exists ? "Saved" : "New";
    show(
      this.header,
      h("h1", {}, "graphreg"),
      h("p", { class: "gr-file" }, h("strong", {}, state.file), h("span", { role: "status" }, saved)),
      h(
        "div",
        { class: "gr-row" },
        button("Undo", () => this.send("step", { steps: -1 }), { "aria-disabled": String(!state.canUndo) }),
        button("Redo", () => this.send("step", { steps: 1 }), { "aria-disabled": String(!state.canRedo) }),
        button("Examples", () => this.examples()),
        button("Download", () => this.dialogs.downloads()),
        button("◐", () => this.toggleTheme(), { "aria-label": "Switch the theme", title: "Switch the theme" }),
        button("Save as", () => this.dialogs.saveAs(state)),
        button("Save", () => this.dialogs.save(state), { class: "gr-primary" }),
      ),
    );
  }

  /** @param {State} state */
  drawObjective(state) {
    /** @param {string} text @param {string} what */
    const copy = async (text, what) => {
      try {
        await navigator.clipboard.writeText(text);
        this.say(`${what} is copied.`);
      } catch {
        this.dialogs.open(what, h("pre", {}, text));
      }
    };
    show(this.objective, ...objectivePanel(state, this.advice, this.canvas, copy));
  }

  /** @param {Advice} advice */
  drawAdvice(advice) {
    if (JSON.stringify(advice) === JSON.stringify(this.advice) || !this.state) return;
    this.advice = advice;
    this.drawObjective(this.state);
    /** @param {Card} card */
    const open = (card) => async () => {
      await this.queue;
      [this.key, this.table.file, this.advice, this.table.check] = [card.key, card.key, null, null];
      this.canvas.select(null);
      await this.send("state");
      this.canvas.fit();
    };
    const groups = advice.partitions.map(({ summary, members }, at) =>
      h(
        "section",
        {},
        h("h3", {}, summary === "no objective yet" ? summary : `Partition ${at + 1}`),
        h("p", {}, summary),
        h("div", {}, ...members.map((card) => cardButton(card, open(card), card.key === this.key))),
      ),
    );
    show(this.users, ...groups);
  }

  drawInspector() {
    const { canvas } = this;
    const item = canvas.selection;
    const node = item && "node" in item ? canvas.sketch.nodes.find(({ name }) => name === item.node) : undefined;
    // A form that would come out the same is left alone, with whatever is being typed in it.
    const shown = JSON.stringify([
      item,
      node && { ...node, at: 0, fate: 0 },
      canvas.sketch.nodes.length,
      this.table.table?.name,
    ]);
    if (shown === this.inspected) return;
    this.inspected = shown;
    const form = node
      ? nodeForm(node, canvas, this.table.table)
      : item && "edge" in item
        ? edgeForm(item.edge, canvas)
        : [];
    show(this.inspector, ...form);
  }

  focusInspector() {
    const first = /** @type {HTMLInputElement | null} */ (this.inspector.querySelector("input, select"));
    first?.focus();
    first?.select?.();
  }

  /** @param {NonNullable<Reply["refusal"]>} refusal */
  refuse({ text, cycle }) {
    this.say(text, true);
    this.inspected = "";
    this.drawInspector();
    if (cycle) this.canvas.light({ text, nodes: cycle.flat(), links: cycle.map(([a, b]) => [a, "->", b]) });
  }

  /** @param {string} words @param {boolean} wrong */
  say(words, wrong = false) {
    const dismiss = () => {
      this.say("");
      this.canvas.light(null);
    };
    this.message.classList.toggle("gr-error", wrong);
    show(this.message, words, words && button("✕", dismiss, { "aria-label": "Dismiss" }));
  }

  tools() {
    const { canvas } = this;
    return h(
      "div",
      { class: "gr-tools gr-row" },
      button("Add a node", () => canvas.add()),
      button("Lay out", () => canvas.arrange()),
      button("−", () => canvas.zoom(0.8), { "aria-label": "Zoom out", class: "gr-end" }),
      button("+", () => canvas.zoom(1.25), { "aria-label": "Zoom in" }),
      button("Fit", () => canvas.fit()),
      button("Keys", () => this.dialogs.keys()),
    );
  }

  examples() {
    return this.dialogs.gallery(() => this.canvas.fit());
  }

  toggleTheme() {
    const scheme = getComputedStyle(this.element).colorScheme;
    const dark = scheme === "light dark" ? matchMedia("(prefers-color-scheme: dark)").matches : scheme === "dark";
    this.element.style.colorScheme = dark ? "light" : "dark";
  }

  /** @param {KeyboardEvent} event */
  shortcut(event) {
    const [key, target] = [event.key.toLowerCase(), /** @type {HTMLElement} */ (event.target)];
    if (this.dialogs.element.open || !this.state) return;
    if (this.inspector.contains(target) && (key === "escape" || (key === "enter" && target.dataset.id === "Name"))) {
      this.canvas.select(this.canvas.selection, true);
    } else if (!(event.ctrlKey || event.metaKey)) return;
    else if (key === "s") {
      if (target.tagName === "INPUT") target.blur(); // which sends what was typed there first
      this.dialogs.save(this.state);
    } else if ("zy".includes(key) && target.tagName !== "INPUT") {
      this.send("step", { steps: key === "y" || event.shiftKey ? 1 : -1 });
    } else return;
    event.preventDefault();
    event.stopPropagation();
  }
}
