// The table's panel: proposing a graph from it, and checking the graph against it.

import { button, edgeText, h, select, show } from "./dom.js";
import { pointing, section } from "./objective.js";

const POLL_MILLISECONDS = 250;

export class TablePanel {
  /** @type {Table | null} */ table = null;
  /** @type {Check | null} */ check = null;
  /** @type {Job | null} */ job = null;
  /** The graph, less its places, that the check was of. */ checked = "";
  /** Which of a folder's graphs is open. A job's result is only for the one that started it. */ file = "0";
  chosen = { environment: "", label: "" };
  element = h("section", { class: "gr-table", tabindex: -1 });
  bar = h("progress", { "aria-label": "Progress" });
  task = h("span");
  running = h(
    "div",
    { class: "gr-row" },
    this.task,
    this.bar,
    button("Cancel", () => this.canvas.send("job", { start: "cancel" })),
  );

  /** @param {import("./canvas.js").Canvas} canvas */
  constructor(canvas) {
    this.canvas = canvas;
  }

  get signature() {
    const { nodes, edges } = this.canvas.sketch;
    return JSON.stringify([edges, nodes.map(({ name, role, columns }) => [name, role, columns])]);
  }

  /** Start a job, and follow it to its end. @param {string} start */
  async run(start) {
    const [signature, file] = [this.signature, this.file];
    let reply = await this.canvas.send("job", { start, ...this.chosen });
    for (; reply.job?.running; reply = await this.canvas.send("job")) {
      this.job = reply.job;
      if (this.running.isConnected) this.progress(reply.job);
      else this.draw();
      await new Promise((resolve) => setTimeout(resolve, POLL_MILLISECONDS));
    }
    this.job = reply.job ?? null;
    const { table, check, proposal } = this.job?.result ?? {};
    this.table = table ?? this.table;
    const stayed = file === this.file;
    if (check && stayed) [this.check, this.checked] = [check, signature];
    if (proposal && stayed) await this.canvas.send("write", { text: proposal });
    if (proposal && stayed) this.canvas.fit();
    this.mark();
    this.canvas.draw();
  }

  /** Give the canvas the missing edges that the graph still lacks, and redraw the panel. */
  mark() {
    const present = new Set(this.canvas.sketch.edges.map(edgeText));
    const missing = (this.check?.violations ?? []).flatMap(({ edge }) => (edge ? [edge] : []));
    this.canvas.missing = missing.filter((edge) => !present.has(edgeText(edge)));
    this.draw();
  }

  draw() {
    const { table, job, check, canvas } = this;
    const stale = check && this.checked !== this.signature;
    const violations = (check?.violations ?? []).map(({ text, effect, nodes, edge, change }) =>
      pointing(
        canvas,
        { text, nodes, links: edge ? [[edge[0], edge[1], edge[2]]] : [] },
        text,
        h(
          "div",
          { class: "gr-row" },
          h("code", {}, text),
          h("span", { class: "gr-fate" }, `effect ${effect.toFixed(2)}`),
        ),
        change && h("p", {}, change),
        edge && canvas.missing.includes(edge) && button(`Add ${edgeText(edge)}`, () => canvas.setEdge(null, edge)),
      ),
    );
    show(
      this.element,
      h("h3", {}, table ? `${table.name} · ${table.rows.toLocaleString("en")} rows` : "The table"),
      job?.running ? this.progress(job) : table && this.actions(table),
      job?.error && h("p", { class: "gr-error", role: "alert" }, job.error),
      check && h("p", { class: "gr-headline" }, stale ? "The graph has changed since it was checked." : check.headline),
      ...(check && !stale ? check.notes : []).map((note) => h("p", {}, note)),
      section("Refuted independences", violations),
    );
  }

  /** @param {Job} job */
  progress({ task, done, total }) {
    // The same elements stay, so that a click on Cancel is not lost between two looks at the job.
    this.bar.setAttribute("max", String(total || 1));
    if (total) this.bar.value = done;
    else this.bar.removeAttribute("value");
    this.task.textContent = `${task}…`;
    return this.running;
  }

  /** @param {Table} table */
  actions({ columns }) {
    /** @type {[string, string][]} */
    const options = [
      ["", "Choose a column"],
      ...columns.map(([name]) => /** @type {[string, string]} */ ([name, name])),
    ];
    /** @param {"environment" | "label"} role @param {string} label */
    const picker = (role, label) =>
      select(label, options, this.chosen[role], (column) => {
        this.chosen[role] = column;
        this.draw();
      });
    const ready = this.chosen.environment && this.chosen.label;
    return h(
      "div",
      { class: "gr-form" },
      picker("environment", "Environment"),
      picker("label", "Label"),
      button("Propose a graph", () => this.run("propose"), { disabled: !ready }),
      button("Check this graph", () => this.run("check"), { disabled: !this.canvas.sketch.nodes.length }),
    );
  }
}
