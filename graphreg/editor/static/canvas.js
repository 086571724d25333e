// The canvas: selecting, moving and joining nodes, and panning and zooming, by pointer and by keyboard.

import { byId, s, show } from "./dom.js";
import { bounds, edgeShape, edgeShapes, halfWidth, nodeShape } from "./shapes.js";

/** @type {Record<string, Point>} */
const STEPS = { ArrowLeft: [-1, 0], ArrowRight: [1, 0], ArrowUp: [0, -1], ArrowDown: [0, 1] };

/** @param {Selected} item */
const idOf = (item) => JSON.stringify(item);

/** @typedef {{ selected(item: Selected): void, inspect(): void, say(words: string): void }} Listener */

export class Canvas {
  /** @type {Sketch} */ sketch = { nodes: [], edges: [] };
  /** @type {Selected} */ selection = null;
  /** The edges that a check found missing. @type {Edge[]} */ missing = [];
  /** The node from which the keyboard is drawing an edge. @type {string | null} */ source = null;
  view = { x: 0, y: 0, scale: 1 };
  /** Until the user moves the view, it follows the graph's size. */ fitted = true;
  items = s("g");
  overlay = s("g", { class: "gr-overlay" });
  world = s("g", {}, this.items, this.overlay);

  /** @param {Send} send @param {Listener} listener */
  constructor(send, listener) {
    this.send = send;
    this.listener = listener;
    this.element = s(
      "svg",
      { class: "gr-canvas", tabindex: 0, role: "application", "aria-label": "Canvas" },
      this.world,
    );
    this.element.addEventListener("pointerdown", (event) => this.press(event));
    this.element.addEventListener("keydown", (event) => this.key(event) && event.preventDefault());
    this.element.addEventListener("focusin", (event) => this.select(this.itemAt(event.target)));
    this.element.addEventListener("dblclick", (event) =>
      this.selection ? listener.inspect() : this.add(this.pointOf(event)),
    );
    this.element.addEventListener("wheel", (event) => this.wheel(event), { passive: false });
    new ResizeObserver(() => this.fitted && this.fit()).observe(this.element);
  }

  /** @param {Sketch} sketch */
  draw(sketch = this.sketch) {
    this.sketch = sketch;
    /** @param {SVGGElement} shape @param {Selected} item */
    const placed = (shape, item) => {
      shape.setAttribute("data-id", idOf(item));
      shape.setAttribute("tabindex", "0");
      shape.setAttribute("role", "button");
      return shape;
    };
    const nodes = sketch.nodes.map((node) => {
      const shape = placed(nodeShape(node), { node: node.name });
      shape.append(
        s("circle", { class: "gr-handle", cx: halfWidth(node), r: 8 }, s("title", {}, "Drag to draw an edge")),
      );
      return shape;
    });
    const edges = edgeShapes(sketch).map((shape, at) => placed(shape, { edge: sketch.edges[at] }));
    const selection = this.selection;
    show(this.items, ...edges, ...nodes, ...this.missing.map((edge) => this.ghost(edge, "gr-missing")));
    this.select(byId(this.items, idOf(selection)) ? selection : null);
    this.light(null);
  }

  /** An edge that is not in the graph. @param {Edge} edge @param {string} kind */
  ghost(edge, kind) {
    const taken = this.sketch.edges.filter(([a, , b]) => [a, b].includes(edge[0]) && [a, b].includes(edge[2])).length;
    const shape = edgeShape(edge, new Map(this.sketch.nodes.map((node) => [node.name, node])), taken);
    shape.classList.add(kind);
    return shape;
  }

  /** @param {Selected} item @param {boolean} focus */
  select(item, focus = false) {
    this.selection = item;
    this.items.querySelector(".gr-selected")?.classList.remove("gr-selected");
    const shape = byId(this.items, idOf(item));
    shape?.classList.add("gr-selected");
    if (focus) (shape ?? this.element).focus({ preventScroll: true });
    if (shape?.matches(":focus-visible")) this.reveal(shape);
    this.listener.selected(item);
  }

  /** Make a path stand out, and fade the rest. A link that the graph lacks is drawn in. @param {Path | null} path */
  light(path) {
    for (const shape of this.items.querySelectorAll(".gr-lit")) shape.classList.remove("gr-lit");
    this.element.classList.toggle("gr-lighting", Boolean(path));
    show(this.overlay);
    for (const node of path?.nodes ?? []) byId(this.items, idOf({ node }))?.classList.add("gr-lit");
    for (const [a, arrow, b] of path?.links ?? []) {
      const between = this.sketch.edges.filter((edge) => [a, b].includes(edge[0]) && [a, b].includes(edge[2]));
      const edge =
        between.find((each) => each[0] === a && each[1] === arrow) ??
        between.find((each) => each[3] || !["->", "<->"].includes(each[1]));
      if (edge) byId(this.items, idOf({ edge }))?.classList.add("gr-lit");
      else if (arrow) this.overlay.append(this.ghost([a, arrow, b, false], "gr-missing"));
    }
  }

  /** Add a node, by default at a free place near the middle. @param {Point} [at] */
  async add(at) {
    const { left, top, width, height } = this.element.getBoundingClientRect();
    const [x, y] = this.pointOf({ clientX: left + width / 2, clientY: top + height / 3 });
    const spiral = Array.from({ length: 200 }, (_, n) => [Math.cos(n) * n * 24 + x, Math.sin(n) * n * 14 + y]);
    const free = spiral.find(([a, b]) =>
      this.sketch.nodes.every((n) => Math.hypot(n.at[0] - a, 1.5 * (n.at[1] - b)) > 170),
    );
    this.fitted = false;
    const { added } = await this.send("add", { at: at ?? free ?? [x, y] });
    if (!added) return;
    this.select({ node: added }, true);
    this.listener.inspect();
  }

  /** Put one edge in the place of another, and select it. @param {Edge | null} old @param {Edge | null} edge */
  async setEdge(old, edge) {
    const { refusal } = await this.send("edge", { old, new: edge });
    const [a, arrow, b, maybe] = edge ?? [];
    const alike = this.sketch.edges.filter((each) => each[1] === arrow && each[3] === maybe);
    const now = alike.find((each) => each[0] === a && each[2] === b) ?? alike.find((e) => e[0] === b && e[2] === a);
    const inside = !document.activeElement?.matches("input, select, button");
    if (!refusal) this.select(now ? { edge: now } : null, inside || !now);
  }

  /** @param {Edge} edge */
  reverse(edge) {
    return this.setEdge(edge, [edge[2], edge[1], edge[0], edge[3]]);
  }

  /** @param {Selected} item */
  async remove(item) {
    if (item && "edge" in item) await this.setEdge(item.edge, null);
    else if (item) await this.send("remove", { name: item.node });
    this.element.focus({ preventScroll: true });
  }

  async arrange() {
    await this.send("arrange");
    this.fit();
  }

  /** @param {PointerEvent} event */
  press(event) {
    if (event.button !== 0) return;
    const item = this.itemAt(event.target);
    const node = item && "node" in item ? this.sketch.nodes.find(({ name }) => name === item.node) : undefined;
    const joining = event.shiftKey || /** @type {Element} */ (event.target).classList.contains("gr-handle");
    const [start, origin, view] = [this.pointOf(event), node?.at ?? [0, 0], { ...this.view }];
    const gesture = new AbortController();
    let moved = false;
    /** @param {PointerEvent} now */
    const move = (now) => {
      const [dx, dy] = [now.clientX - event.clientX, now.clientY - event.clientY];
      moved ||= Math.hypot(dx, dy) > 4;
      if (!moved) return;
      if (node && joining) show(this.overlay, s("path", { class: "gr-rubber", d: `M${start}L${this.pointOf(now)}` }));
      else if (node) this.place(node, [origin[0] + dx / view.scale, origin[1] + dy / view.scale]);
      else this.look(view.x + dx, view.y + dy, view.scale);
    };
    /** @param {PointerEvent} now */
    const release = (now) => {
      gesture.abort();
      if (!node || !moved) return;
      show(this.overlay);
      const target = this.itemAt(document.elementFromPoint(now.clientX, now.clientY));
      if (!joining) this.send("move", { name: node.name, at: node.at });
      else if (target && "node" in target && target.node !== node.name) this.join(node.name, target.node);
    };
    addEventListener("pointermove", move, gesture);
    addEventListener("pointerup", release, gesture);
    addEventListener("pointercancel", release, gesture);
  }

  /** @param {string} from @param {string} to */
  join(from, to) {
    this.source = null;
    this.listener.say("");
    return this.setEdge(null, [from, "->", to, false]);
  }

  /** Move a node and its own edges at once, ahead of Python's answer. @param {GraphNode} node @param {Point} at */
  place(node, at) {
    node.at = at;
    this.fitted = false;
    byId(this.items, idOf({ node: node.name }))?.setAttribute("transform", `translate(${at})`);
    const edges = this.sketch.edges.filter(([a, , b]) => a === node.name || b === node.name);
    edgeShapes({ nodes: this.sketch.nodes, edges }).forEach((shape, index) => {
      byId(this.items, idOf({ edge: edges[index] }))?.replaceChildren(...shape.children);
    });
  }

  /** Act on a key, and say whether it meant anything. @param {KeyboardEvent} event */
  key({ key, ctrlKey, metaKey, altKey, shiftKey }) {
    if (ctrlKey || metaKey || altKey) return false;
    const item = this.selection;
    const node = item && "node" in item ? this.sketch.nodes.find(({ name }) => name === item.node) : undefined;
    if (key in STEPS) {
      const [dx, dy] = STEPS[key].map((step) => step * (shiftKey ? 50 : 10));
      if (!node) this.look(this.view.x - 4 * dx, this.view.y - 4 * dy, this.view.scale);
      else this.place(node, [node.at[0] + dx, node.at[1] + dy]);
      if (node) this.send("move", { name: node.name, at: node.at });
      return true;
    }
    const connect = () => {
      if (node && this.source && this.source !== node.name) return this.join(this.source, node.name);
      this.source = node?.name ?? null;
      if (node) this.listener.say(`Go to the node that ${node.name} causes, with Tab or ], and press C again.`);
    };
    /** @type {Record<string, () => unknown>} */
    const keys = {
      n: () => this.add(),
      c: connect,
      r: () => item && "edge" in item && this.reverse(item.edge),
      l: () => this.arrange(),
      "]": () => this.next(1),
      "[": () => this.next(-1),
      enter: () => (this.source ? connect() : this.listener.inspect()),
      delete: () => this.remove(item),
      backspace: () => this.remove(item),
      escape: () => {
        this.source = null;
        this.listener.say("");
        this.select(null, true);
      },
      "+": () => this.zoom(1.25),
      "=": () => this.zoom(1.25),
      "-": () => this.zoom(0.8),
      0: () => this.fit(),
    };
    keys[key.toLowerCase()]?.();
    return key.toLowerCase() in keys;
  }

  /** Go round the nodes. @param {number} step */
  next(step) {
    const { nodes } = this.sketch;
    const at = nodes.findIndex(({ name }) => idOf({ node: name }) === idOf(this.selection));
    const node = nodes.at((Math.max(at, step > 0 ? -1 : 0) + step) % nodes.length);
    if (node) this.select({ node: node.name }, true);
  }

  /** The wheel zooms only a canvas that has the focus, so that a page or a notebook can be scrolled past it. */
  wheel(/** @type {WheelEvent} */ event) {
    if (!event.ctrlKey && !this.element.matches(":focus-within")) return;
    event.preventDefault();
    const { left, top } = this.element.getBoundingClientRect();
    this.zoom(Math.exp(-event.deltaY / (event.ctrlKey ? 150 : 600)), [event.clientX - left, event.clientY - top]);
  }

  /** @param {number} factor @param {Point} about */
  zoom(factor, about = [this.element.clientWidth / 2, this.element.clientHeight / 2]) {
    const { x, y, scale } = this.view;
    const ratio = Math.min(Math.max(scale * factor, 0.02), 3) / scale;
    this.look(about[0] + (x - about[0]) * ratio, about[1] + (y - about[1]) * ratio, scale * ratio);
  }

  fit() {
    const [left, top, width, height] = bounds(this.sketch.nodes);
    const [across, down] = [this.element.clientWidth, this.element.clientHeight];
    const scale = Math.max(
      0.02,
      Math.min((across - 32) / width, (down - 90) / height, this.sketch.nodes.length ? 1.25 : 1),
    );
    this.look(across / 2 - (left + width / 2) * scale, down / 2 + 15 - (top + height / 2) * scale, scale);
    this.fitted = true;
  }

  /** Bring a shape into view. @param {Element} shape */
  reveal(shape) {
    const [own, frame] = [shape, this.element].map((each) => each.getBoundingClientRect());
    if (own.right > frame.left && own.left < frame.right && own.bottom > frame.top && own.top < frame.bottom) return;
    const dx = frame.left + frame.width / 2 - own.left - own.width / 2;
    this.look(this.view.x + dx, this.view.y + frame.top + frame.height / 2 - own.top - own.height / 2, this.view.scale);
  }

  /** @param {number} x @param {number} y @param {number} scale */
  look(x, y, scale) {
    this.view = { x, y, scale };
    this.fitted = false;
    this.world.setAttribute("transform", `translate(${x},${y}) scale(${scale})`);
  }

  /** @param {{ clientX: number, clientY: number }} pointer @returns {Point} */
  pointOf({ clientX, clientY }) {
    const { left, top } = this.element.getBoundingClientRect();
    return [(clientX - left - this.view.x) / this.view.scale, (clientY - top - this.view.y) / this.view.scale];
  }

  /** @param {EventTarget | null} target @returns {Selected} */
  itemAt(target) {
    const shape = target instanceof Element && this.items.contains(target) && target.closest("[data-id]");
    return shape ? JSON.parse(shape.getAttribute("data-id") ?? "null") : null;
  }
}
