// Finds the row of this audit that another audit's decision is about, as matching.py does.

import { audit, labelAt, places, rows } from "page/audit.js";
import { Names } from "page/spelling.js";

const listed = [...places.values()];
let ids, byContent;

/** The places of the rows whose id is `cell`. With `isLoose`, also if another fits it better. */
export function placesOfId(cell, isLoose = false) {
  ids ??= new Names(listed.map((place) => rows.id[place]));
  return (isLoose ? ids.alike(cell) : ids.find(cell)).map((position) => listed[position]);
}

export function placeOfContent(content) {
  byContent ??= new Map(listed.map((place) => [rows.content[place], place]));
  return content ? byContent.get(content) : undefined;
}

/**
 * The place to which a decision carries over, if any. `claimed` holds the content of every row
 * that was decided with it, since an id may have passed to one of those.
 */
export function carriedPlace({ row, id, content, was, label }, claimed) {
  const same = placeOfContent(content);
  if (same !== undefined && label === null) return same;
  const isNamed = audit.hasNamedIds && id && id !== String(row);
  const named = isNamed ? placesOfId(id) : [];
  const place =
    same ?? (named.length === 1 && !claimed.has(rows.content[named[0]]) ? named[0] : undefined);
  // A label that was changed after the decision is the later word.
  return place !== undefined && [was, label].includes(labelAt(place)) ? place : undefined;
}
