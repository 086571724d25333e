// The editor as a notebook widget, for anywidget.

import { Editor } from "./editor.js";

/**
 * @typedef {{ id?: string, reply?: Reply, changed?: boolean }} Incoming
 * @typedef {(event: string, listener: (message: Incoming) => void) => void} Listen
 * @param {{ model: { send(message: object): void, on: Listen, off: Listen }, el: HTMLElement }} view
 */
function render({ model, el }) {
  /** @type {Map<string, (reply: Reply) => void>} */
  const waiting = new Map();
  const editor = new Editor(
    (message) =>
      new Promise((resolve) => {
        const id = String(Math.random()); // every view of the widget hears every answer
        waiting.set(id, resolve);
        model.send({ ...message, id });
      }),
  );
  /** @param {Incoming} message */
  const listen = ({ id = "", reply = {}, changed }) => {
    waiting.get(id)?.(reply);
    waiting.delete(id);
    if (changed) editor.send("state");
  };
  model.on("msg:custom", listen);
  editor.element.classList.add("gr-widget");
  el.append(editor.element);
  editor.start();
  return () => model.off("msg:custom", listen);
}

export default { render };
