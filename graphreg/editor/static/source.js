// The YAML beside the canvas, with its line numbers and the line of an error.

import { h, show } from "./dom.js";

const TOKENS = /((?<!\S)#.*)|((?<!\S)(?:<?->|<-|--|o->|o-o)(?!\S))|([\p{L}_][\p{L}\d_]*:(?!\S))/u;
const CLASSES = ["", "gr-comment", "gr-arrow", "gr-key"];

export class Source {
  /** Whether there is typing that Python has not answered yet. */ pending = false;
  area = h("textarea", { "aria-label": "YAML", spellcheck: "false", wrap: "off", autocapitalize: "off" });
  /** The same text in colours, which shows through the text area. */ mirror = h("pre", { "aria-hidden": "true" });
  gutter = h("div", { class: "gr-gutter", "aria-hidden": "true" });
  error = h("p", { class: "gr-error", role: "status" });
  element = h(
    "section",
    { class: "gr-source" },
    h("h3", {}, "YAML"),
    h("div", { class: "gr-code" }, this.gutter, h("div", { class: "gr-sheet" }, this.mirror, this.area)),
    this.error,
  );

  /** @param {Send} send */
  constructor(send) {
    this.send = send;
    this.area.addEventListener("input", () => this.flush());
    this.area.addEventListener("scroll", () => this.follow());
  }

  paint() {
    const parts = `${this.area.value}\n`.split(TOKENS);
    const lines = document.createDocumentFragment();
    parts.forEach((part, at) => {
      if (part) lines.append(at % 4 ? h("span", { class: CLASSES[at % 4] }, part) : part);
    });
    show(this.mirror, lines);
    this.follow();
  }

  follow() {
    this.gutter.scrollTo(0, this.area.scrollTop);
    this.mirror.scrollTo(this.area.scrollLeft, this.area.scrollTop);
  }

  /** Send the text, and send it again if more was typed meanwhile. */
  async flush() {
    this.paint();
    if (this.pending) return;
    this.pending = true;
    let [text, reply] = ["", /** @type {Reply} */ ({})];
    do {
      text = this.area.value;
      reply = await this.send("write", { text, typed: true });
    } while (reply.state && !reply.refusal && text !== this.area.value);
    this.pending = false;
    if (reply.state) this.draw(reply.state);
  }

  /** @param {State} state */
  draw({ text, error }) {
    if (!this.pending && this.area.value !== text) this.area.value = text;
    const lines = this.area.value.split("\n");
    const wrong = error?.line && Math.min(error.line, lines.length);
    show(this.gutter, ...lines.map((_, at) => h("div", { class: at + 1 === wrong && "gr-wrong" }, `${at + 1}`)));
    this.paint();
    this.area.setAttribute("aria-invalid", String(Boolean(error)));
    this.error.textContent = error ? `${error.line ? `Line ${error.line}: ` : ""}${error.cause}` : "";
  }
}
