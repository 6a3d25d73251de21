// Keeps the review's steps in the run, through `sgn review`. It has the functions of journal.js.

import { audit } from "page/audit.js";
import { decisionOn, isEmpty } from "page/decision.js";

const POLL_MS = 400;
const PATIENCE_MS = 10_000;
const UNDO_KEY = `sgn_tf.review.undo ${audit.id}`;
const MOST_STEPS_KEPT = 500;

const saved = new Map();
let version = -1;
let isConnected = true;
let onChange = () => {};

/** The version of the decisions from which the server last learned. */
export let learned = -1;

function setConnected(value) {
  if (isConnected === value) return;
  isConnected = value;
  onChange();
}

/** The server's answer. Throws an error with its reason if it refuses, or cannot be reached. */
export async function ask(address, body, patience = PATIENCE_MS) {
  const sent = body && {
    method: "POST",
    headers: { "Content-Type": "application/json" },
    body: JSON.stringify(body),
  };
  let answer;
  try {
    const signal = patience ? AbortSignal.timeout(patience) : undefined;
    const response = await fetch(address, { ...sent, signal });
    // A server that was started again on the same port has another token.
    if (response.status !== 403) answer = await response.json();
  } catch {
    // It has ended, or takes too long.
  }
  setConnected(Boolean(answer));
  if (!answer) throw new Error("The server does not answer.");
  if (answer.changes) take(answer);
  if (answer.error) throw new Error(answer.error);
  return answer;
}

// JSON has no undefined, so false stands for a label that is undecided.
const packed = ({ row, label = false, byPerson, stays }) => [row, label, byPerson, stays];
const unpacked = ([row, label, byPerson, stays]) =>
  decisionOn(row, label === false ? undefined : label, byPerson, stays);
const now = (row) => packed(saved.get(row) ?? decisionOn(row));

function take(answer) {
  learned = Math.max(learned, answer.learned);
  // A poll can arrive after the answer to a later step.
  if (answer.version <= version) return;
  version = answer.version;
  for (const decision of answer.changes.map(unpacked)) {
    saved.delete(decision.row);
    if (!isEmpty(decision)) saved.set(decision.row, decision);
  }
}

// The server refuses a change to a row that another tab has changed since `version`.
const save = (changes) => ask("decisions", { since: version, changes });

// Each step is a list of pairs: a row's state before it, and after.
let undoable = [];

function setUndoable(steps) {
  undoable = steps.slice(-MOST_STEPS_KEPT);
  try {
    sessionStorage.setItem(UNDO_KEY, JSON.stringify(undoable));
  } catch {
    // Undo then lasts until the page is reloaded.
  }
}

export const readSteps = () => [{ isOwn: true, decisions: [...saved.values()] }];
export const canUndo = () => undoable.length > 0;
export const isAllStored = () => true;
export const isReachable = () => isConnected;

export async function addStep(decisions) {
  const before = decisions.map(({ row }) => now(row));
  await save(decisions.map(packed));
  setUndoable([...undoable, before.map((state) => [state, now(state[0])])]);
}

/** Spares the rows that another tab has changed since. Returns the decisions that it took back. */
export async function undoStep() {
  const own = undoable.at(-1).filter(([, after]) => `${now(after[0])}` === `${after}`);
  await save(own.map(([before]) => before));
  setUndoable(undoable.slice(0, -1));
  return own.map(([, after]) => unpacked(after));
}

/** `then` is called when another tab decides, the server learns, or the connection changes. */
export async function watch(then) {
  onChange = then;
  for (let told; ; ) {
    await ask(`decisions?since=${version}`).catch(() => {});
    if (told !== `${[version, learned]}`) onChange();
    told = `${[version, learned]}`;
    await new Promise((resolve) => setTimeout(resolve, POLL_MS));
  }
}

try {
  undoable = JSON.parse(sessionStorage.getItem(UNDO_KEY)) ?? [];
} catch {
  // The browser's storage is switched off.
}
await ask(`decisions?since=${version}`).catch(() => {});
