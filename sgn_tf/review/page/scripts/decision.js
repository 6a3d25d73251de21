// What is decided of one row. `label` is its class from now on, null to drop it, or undefined if
// that is undecided. `was` is its label until now. `stays` lists the faults, such as "test_leak",
// despite which it is to stay, and says nothing of the label. The rest names the row for another
// audit.

import { editor, labelAt, places, rows } from "page/audit.js";

export const DROP = null;

export function decisionOn(row, label, byPerson = true, stays = []) {
  const place = places.get(row); // a large page omits some rows
  const [id, content] = [rows.id[place] ?? "", rows.content[place] ?? ""];
  return { row, id, content, was: labelAt(place), label, byPerson, stays };
}

export const isEmpty = ({ label, stays }) => label === undefined && !stays.length;

export const kindOf = ({ was, label }) =>
  label === undefined ? "" : label === DROP ? "drop" : label === was ? "keep" : "relabel";

export function describe(decision) {
  const done = { keep: "kept", drop: "dropped" }[kindOf(decision)] ?? `now ${decision.label}`;
  // A file can also decide single tags, which leaves the others as unchecked as a bulk decision does.
  const unchecked = editor.kind === "toggles" ? "not every tag checked" : "in bulk";
  return decision.byPerson ? done : `${done}, ${unchecked}`;
}
