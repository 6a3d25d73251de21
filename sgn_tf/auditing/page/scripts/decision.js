// One decision. `label` is the row's class from now on, null to drop it, or undefined to clear an
// earlier decision. `was` is its label until now. The rest names the row for another audit.

import { labelAt, places, rows } from "page/audit.js";

export const DROP = null;

export function decisionOn(row, label, byPerson = true) {
  const place = places.get(row); // a large page omits some rows
  const [id, content] = [rows.id[place] ?? "", rows.content[place] ?? ""];
  return { row, id, content, was: labelAt(place), label, byPerson };
}

export const kindOf = ({ was, label }) =>
  label === DROP ? "drop" : label === was ? "keep" : "relabel";

export function describe(decision) {
  const done = { keep: "kept", drop: "dropped" }[kindOf(decision)] ?? `now ${decision.label}`;
  return decision.byPerson ? done : `${done}, in bulk`;
}
