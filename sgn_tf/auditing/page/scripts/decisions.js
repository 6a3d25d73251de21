// The decisions that stand now: those given to the audit, and then the journal's steps in turn.

import { audit, classNames, labelAt, places, rows, suggestionAt } from "page/audit.js";
import { DROP, decisionOn } from "page/decision.js";
import { addStep, adoptVersion1, readSteps, undoStep } from "page/journal.js";
import { carriedPlace } from "page/matching.js";

export const byRow = new Map();
export const decisionAt = (place) =>
  places.get(rows.row[place]) === place ? byRow.get(rows.row[place]) : undefined;

/** How many decisions of other audits fit no row of this one. They stay in the journal. */
export let leftBehind = 0;

const given = audit.decisions.map(([row, label, byPerson]) => decisionOn(row, label, byPerson));
const carried = new WeakMap();

function inThisAudit(decision, claimed) {
  if (!carried.has(decision)) {
    const place = carriedPlace(decision, claimed);
    const { label, byPerson } = decision;
    carried.set(
      decision,
      place === undefined ? undefined : decisionOn(rows.row[place], label, byPerson),
    );
  }
  return carried.get(decision);
}

/** Takes up what this tab or another has done. */
export function refresh() {
  const steps = [{ isOwn: true, decisions: given }, ...readSteps()];
  const others = steps.filter((step) => !step.isOwn).flatMap((step) => step.decisions);
  const claimed = new Set(others.map((decision) => decision.content).filter(Boolean));
  const unmatched = new Map();
  byRow.clear();
  for (const { isOwn, decisions } of steps) {
    for (const stored of decisions) {
      const decision = isOwn ? stored : inThisAudit(stored, claimed);
      const [target, key] = decision
        ? [byRow, decision.row]
        : [unmatched, stored.content || stored.id];
      if (stored.label === undefined) target.delete(key);
      else target.set(key, decision);
    }
  }
  leftBehind = unmatched.size;
}

/** Makes `decisions` one step to undo. */
export function change(decisions) {
  addStep(decisions);
  refresh();
}

export function undo() {
  const undone = undoStep();
  refresh();
  return undone;
}

/** The audit's classes, and those that decisions have added. */
export function allClasses() {
  const chosen = [...byRow.values()].map(({ label }) => label).filter((label) => label !== DROP);
  return [...new Set([...classNames, ...chosen])];
}

adoptVersion1(([row, stored]) => {
  const place = places.get(row);
  if (stored === "drop") return decisionOn(row, DROP);
  const label = stored === "keep" ? labelAt(place) : classNames[stored];
  // Version 1 did not record a bulk acceptance, so a suggestion that was taken may be one.
  return decisionOn(row, label || undefined, label !== suggestionAt(place));
});
refresh();
