// The editor as a page of its own.

import { Editor } from "./editor.js";

const token = new URLSearchParams(location.search).get("token");
const editor = new Editor(async (message) => {
  const headers = { Authorization: `Bearer ${token}`, "Content-Type": "application/json" };
  const response = await fetch("api", { method: "POST", headers, body: JSON.stringify(message) });
  const fault = { refusal: { text: "The editor could not do that. Its terminal may say why." } };
  return response.json().catch(() => fault);
});
document.body.append(editor.element);
// Python keeps every edit that reached it, so only text that did not can be lost.
addEventListener("beforeunload", (event) => {
  if (editor.state && editor.source.area.value !== editor.state.text) event.preventDefault();
});
editor.start();
