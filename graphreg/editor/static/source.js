// The YAML beside the canvas, with its line numbers and the line of an error.

import { h, show } from "./dom.js";

export class Source {
  /** Whether there is typing that Python has not answered yet. */ pending = false;
  area = h("textarea", { "aria-label": "YAML", spellcheck: "false", wrap: "off", autocapitalize: "off" });
  gutter = h("div", { class: "gr-gutter", "aria-hidden": "true" });
  error = h("p", { class: "gr-error", role: "status" });
  element = h(
    "section",
    { class: "gr-source" },
    h("h3", {}, "YAML"),
    h("div", { class: "gr-code" }, this.gutter, this.area),
    this.error,
  );

  /** @param {Send} send */
  constructor(send) {
    this.send = send;
    this.area.addEventListener("input", () => this.flush());
    this.area.addEventListener("scroll", () => this.gutter.scrollTo(0, this.area.scrollTop));
  }

  /** Send the text, and send it again if more was typed meanwhile. */
  async flush() {
    if (this.pending) return;
    this.pending = true;
    let [text, reply] = ["", /** @type {Reply} */ ({})];
    do {
      text = this.area.value;
      reply = await this.send("write", { text, typed: true });
    } while (reply.state && text !== this.area.value);
    this.pending = false;
  }

  /** @param {State} state */
  draw({ text, error }) {
    if (!this.pending && this.area.value !== text) this.area.value = text;
    const lines = this.area.value.split("\n");
    const wrong = error?.line && Math.min(error.line, lines.length);
    show(this.gutter, ...lines.map((_, at) => h("div", { class: at + 1 === wrong && "gr-wrong" }, `${at + 1}`)));
    this.gutter.scrollTo(0, this.area.scrollTop);
    this.area.setAttribute("aria-invalid", String(Boolean(error)));
    this.error.textContent = error ? `${error.line ? `Line ${error.line}: ` : ""}${error.cause}` : "";
  }
}
