// The audit that the page holds. A `place` is a row's position in its lists; a `row` is numbered
// as in labels.csv.

import { byId } from "page/dom.js";

export const audit = JSON.parse(byId("audit").textContent);
export const { rows } = audit;
export const classNames = audit.classes.map((item) => item.label);
/** Tags and numbers are values: `classNames` then lists only those that occur, or are suggested. */
export const { editor = { kind: "chooser" } } = audit;
export const hasClasses = editor.kind === "chooser";
export const showsPictures = audit.columns === null;

/** Test rows are shown beside their copies, but take no decision. */
export const isTest = (place) => rows.verdict[place] === "test";

export const places = new Map();
rows.row.forEach((row, place) => isTest(place) || places.set(row, place));

/** A test of whether a place is among `some`. With 100,000 of them, a Set is slow to fill. */
export function among(some) {
  const marks = new Uint8Array(rows.row.length);
  for (const place of some) marks[place] = 1;
  return (place) => marks[place] === 1;
}

/** "" for a row that has none. */
export const labelAt = (place) => classNames[rows.label[place]] ?? "";

/** Undefined unless the audit suggests a change. */
export const suggestionAt = (place) =>
  rows.suggested[place] === rows.label[place] ? undefined : classNames[rows.suggested[place]];

/** Whether the audit called `id` numbered its rows as this one does. */
export const isThisAudit = (id) => id === audit.id || audit.earlierIds.includes(id);

const previewBlocks = new Map();

/** A picture's address or a list of values; undefined past the page's limit. */
export function previewAt(place) {
  if (!(place < audit.previewed)) return undefined;
  const number = Math.floor(place / audit.previewsPerBlock);
  if (!previewBlocks.has(number)) {
    previewBlocks.set(number, JSON.parse(byId(`previews-${number}`).textContent));
  }
  return previewBlocks.get(number)[place % audit.previewsPerBlock];
}
