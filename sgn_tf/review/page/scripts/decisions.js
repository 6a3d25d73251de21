// The decisions that stand now: the steps of the store in turn. The store is the run's server if
// that serves the page, and otherwise the browser's journal.

import { audit, classNames, isTest, labelAt, rows } from "page/audit.js";
import { DROP, decisionOn, isEmpty } from "page/decision.js";
import { carriedPlace } from "page/matching.js";

export const store = await import(audit.isServed ? "page/server.js" : "page/journal.js");

/** All that is decided of each row, oldest first, and those of them that decide its label. */
export const entries = new Map();
export const byRow = new Map();

const lookup = (map) => (place) => (isTest(place) ? undefined : map.get(rows.row[place]));
export const [entryAt, decisionAt] = [entries, byRow].map(lookup);
export const isDropped = (place) => decisionAt(place)?.label === DROP;
export const labelNow = (place) => decisionAt(place)?.label ?? labelAt(place);

/** How many decisions of other audits fit no row of this one. They stay in the journal. */
export let leftBehind = 0;

const carried = new WeakMap();

function inThisAudit(decision, claimed) {
  if (!carried.has(decision)) {
    const place = carriedPlace(decision, claimed);
    const { label, byPerson, stays } = decision;
    carried.set(
      decision,
      place === undefined ? undefined : decisionOn(rows.row[place], label, byPerson, stays),
    );
  }
  return carried.get(decision);
}

/** Takes up what this tab or another has done. */
export function refresh() {
  const steps = store.readSteps();
  const others = steps.filter((step) => !step.isOwn).flatMap((step) => step.decisions);
  const claimed = new Set(others.map((decision) => decision.content).filter(Boolean));
  const unmatched = new Map();
  entries.clear();
  for (const { isOwn, decisions } of steps) {
    for (const stored of decisions) {
      const decision = isOwn ? stored : inThisAudit(stored, claimed);
      const [target, key] = decision
        ? [entries, decision.row]
        : [unmatched, stored.content || stored.id];
      target.delete(key);
      if (!isEmpty(stored)) target.set(key, decision);
    }
  }
  byRow.clear();
  for (const [row, entry] of entries) if (entry.label !== undefined) byRow.set(row, entry);
  leftBehind = unmatched.size;
}

/** A decision on the label of `row`, which leaves its faults as settled or as open as they were. */
export const onLabel = (row, label, byPerson = true) =>
  decisionOn(row, label, byPerson, entries.get(row)?.stays);

/** Makes `decisions` one step to undo. Throws an error if the server did not save them. */
export async function change(decisions) {
  try {
    await store.addStep(decisions);
  } finally {
    refresh();
  }
}

export async function undo() {
  try {
    return await store.undoStep();
  } finally {
    refresh();
  }
}

/** The audit's classes, and those that decisions have added. */
export function allClasses() {
  const chosen = [...byRow.values()].map(({ label }) => label).filter((label) => label !== DROP);
  return [...new Set([...classNames, ...chosen])];
}

refresh();
