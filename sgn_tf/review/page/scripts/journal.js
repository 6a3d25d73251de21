// Keeps each step of a review under a key of its own in the browser's storage. So tabs never
// overwrite each other, and undoing a step leaves every later one as it is.

import { audit, classNames, isThisAudit, labelAt, places, suggestionAt } from "page/audit.js";
import { DROP, decisionOn } from "page/decision.js";

const PREFIX = "sgn_tf.review.v2";
const UNDO_KEY = `${PREFIX}.undo ${audit.id}`;

const given = audit.decisions.map(([row, label, byPerson]) => decisionOn(row, label, byPerson));
const steps = new Map();
const unstored = new Set();

// Storage can be full or switched off, and the review then goes on in memory.
function attempt(action) {
  try {
    return action();
  } catch {
    return undefined;
  }
}

const keyOf = (time, auditId) =>
  [PREFIX, String(time).padStart(15, "0"), auditId, audit.source].join(" ");

function partsOf(key) {
  const [prefix, time, auditId, source] = key.split(" ");
  return { prefix, time: parseInt(time), auditId, source };
}

// JSON has no undefined, so false stands for a label that is undecided.
const packed = ({ row, id, content, was, label = false, byPerson, stays }) => [
  row,
  id,
  content,
  was,
  Number(byPerson),
  label,
  ...stays,
];

const unpacked = ([row, id, content, was, byPerson, label, ...stays]) => ({
  row,
  id,
  content,
  was,
  label: label === false ? undefined : label,
  byPerson: Boolean(byPerson),
  stays,
});

function put(key, decisions) {
  steps.set(key, { isOwn: true, decisions });
  unstored.add(key);
  attempt(() => {
    localStorage.setItem(key, JSON.stringify(decisions.map(packed)));
    unstored.delete(key);
  });
}

/** What the audit was given, and then the steps of all audits of the same data, oldest first. */
export function readSteps() {
  const stored = new Set(attempt(() => Object.keys(localStorage)));
  for (const key of steps.keys()) if (!stored.has(key) && !unstored.has(key)) steps.delete(key);
  for (const key of stored) {
    if (steps.has(key)) continue;
    const { prefix, auditId, source } = partsOf(key);
    const isOwn = isThisAudit(auditId);
    if (prefix !== PREFIX || !(isOwn || (source && source === audit.source))) continue;
    attempt(() =>
      steps.set(key, { isOwn, decisions: JSON.parse(localStorage.getItem(key)).map(unpacked) }),
    );
  }
  const made = [...steps.keys()].sort().map((key) => steps.get(key));
  return [{ isOwn: true, decisions: given }, ...made];
}

// A tab undoes its own steps and those that it found when it was opened, also after a reload.
readSteps();
let undoable =
  attempt(() => JSON.parse(sessionStorage.getItem(UNDO_KEY))) ??
  [...steps.keys()].filter((key) => steps.get(key).isOwn && partsOf(key).time).sort();

function setUndoable(keys) {
  undoable = keys.filter((key) => steps.has(key));
  attempt(() => sessionStorage.setItem(UNDO_KEY, JSON.stringify(undoable)));
}

setUndoable(undoable);

export function addStep(decisions) {
  readSteps();
  const latest = [...steps.keys()].reduce((time, key) => Math.max(time, partsOf(key).time), 0);
  const key = `${keyOf(Math.max(Date.now(), latest + 1), audit.id)} ${Math.random().toString(36).slice(2, 6)}`;
  put(key, decisions);
  setUndoable([...undoable, key]);
}

/** Returns the step's decisions. */
export function undoStep() {
  const key = undoable.findLast((item) => steps.has(item));
  const { decisions } = steps.get(key);
  attempt(() => localStorage.removeItem(key));
  steps.delete(key);
  unstored.delete(key);
  setUndoable(undoable);
  return decisions;
}

function fromVersion1([row, stored]) {
  const place = places.get(row);
  if (stored === "drop") return decisionOn(row, DROP);
  const label = stored === "keep" ? labelAt(place) : classNames[stored];
  // Version 1 did not record a bulk acceptance, so a suggestion that was taken may be one.
  return decisionOn(row, label || undefined, label !== suggestionAt(place));
}

// What version 1 stored is copied to before the first step, and stays in place.
for (const auditId of [audit.id, ...audit.earlierIds]) {
  const pairs = attempt(() => JSON.parse(localStorage.getItem(`sgn_tf.review.v1.${auditId}`)));
  if (pairs?.length) put(keyOf(0, auditId), pairs.map(fromVersion1));
}

export const watch = (then) => addEventListener("storage", then);
export const isReachable = () => true;
export const canUndo = () => undoable.some((key) => steps.has(key));
export const isAllStored = () => !unstored.size && Boolean(attempt(() => localStorage));
