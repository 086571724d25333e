// What the Python side sends. graphreg/editor/views.py builds it.

type Point = [number, number];
/** The first node, the arrow, the second node, and whether the edge may be absent. */
type Edge = [string, string, string, boolean];
type Flag = "atomic" | "ordered" | "drifts";

interface GraphNode extends Record<Flag, boolean> {
  name: string;
  role: string;
  columns: string[];
  probability: string | null;
  at: Point;
  fate: string | null;
}

interface Sketch {
  nodes: GraphNode[];
  edges: Edge[];
}

interface Card extends Sketch {
  key: string;
  name: string;
  unsaved?: boolean;
}

interface Path {
  text: string;
  nodes: string[];
  links: [string, string, string][];
}

interface Objective {
  status: string;
  summary: string;
  formula: string;
  refusal: string;
  reasons: { node: string; fate: string; text: string; path: Path }[];
  rejected: { text: string; path: Path }[];
}

interface State extends Sketch {
  file: string;
  exists: boolean;
  revision: number;
  text: string;
  error: { line: number | null; cause: string } | null;
  unsaved: boolean;
  canUndo: boolean;
  canRedo: boolean;
  notice: string;
  lack: string;
  objective: Objective | null;
  folder: boolean;
  hasTable: boolean;
}

interface Advice {
  mends: { text: string; choice: number }[];
  questions: {
    text: string;
    meanwhile: string;
    path: Path;
    answers: { edge: string; text: string; choice: number }[];
  }[];
  notes: string[];
  torch: string;
  latex: string;
  partitions: { summary: string; members: Card[] }[];
}

interface Table {
  name: string;
  rows: number;
  /** Each column's name, and the pattern that matches it alone. */
  columns: [string, string][];
}

interface Violation {
  text: string;
  effect: number;
  nodes: string[];
  edge: Edge | null;
  change: string | null;
}

interface Check {
  headline: string;
  violations: Violation[];
  notes: string[];
}

interface Job {
  task: string;
  done: number;
  total: number;
  running: boolean;
  error: string;
  result: { table?: Table; check?: Check; proposal?: string };
}

interface Reply {
  state?: State;
  advice?: Advice;
  gallery?: Card[];
  job?: Job;
  added?: string;
  download?: { name: string; base64: string };
  refusal?: { text: string; cycle?: [string, string][]; conflict?: { forcible: boolean } };
}

/** Takes a message to Python, over HTTP or a notebook's channel. */
type Transport = (message: object) => Promise<Reply>;
/** Asks for an action on the open graph. */
type Send = (action: string, args?: object) => Promise<Reply>;
type Selected = { node: string } | { edge: Edge } | null;
