// Says why a row is suspect: its nearest rows, with their labels as they stand now.

import { audit, isTest, labelAt, places, previewAt, rows, showsPictures, suggestionAt } from "page/audit.js";
import { decisionAt, isDropped, labelNow, store } from "page/decisions.js";
import { element, written } from "page/dom.js";
import { columnOrder } from "page/items.js";
import { thumbnail } from "page/pictures.js";

const nearest = new Map();
const nearestTo = (place) => (nearest.get(place) ?? []).filter((other) => !isDropped(other));

/** Resolves to whether the server has told anything new about `place`. */
export async function fetchNearest(place) {
  if (!audit.isServed || nearest.has(place) || !(rows.label[place] >= 0) || isTest(place))
    return false;
  nearest.set(place, []);
  try {
    const found = (await store.ask(`nearest/${rows.row[place]}`)).rows;
    nearest.set(
      place,
      found.filter((row) => places.has(row)).map((row) => places.get(row)),
    );
    return true;
  } catch {
    nearest.delete(place);
    return false;
  }
}

function glimpse(place) {
  if (showsPictures) return thumbnail(place);
  const values = previewAt(place);
  const text = values ? columnOrder.map((column) => values[column]).join(" · ") : rows.id[place];
  return Object.assign(written("p", "", text), { title: text });
}

export function nearestRows(place) {
  const items = nearestTo(place).map((other) => {
    const mark = decisionAt(other)?.byPerson ? "\u00a0✓" : "";
    const label = written("b", "", labelNow(other) + mark);
    label.title = mark ? "Decided by a person" : rows.id[other];
    const parts = showsPictures ? [glimpse(other), label] : [label, glimpse(other)];
    return element("div", labelNow(other) === labelAt(place) ? "near" : "near rival", ...parts);
  });
  return items.length ? [element("h3", "", "Nearest rows"), ...items] : [];
}

/** The suggestion, the classes of the nearest rows, and those that this label is confused with. */
export function likelyClasses(place) {
  const alike = audit.lists.labels.filter((other) => rows.label[other] === rows.label[place]);
  const rivals = alike.map((other) => decisionAt(other)?.label ?? suggestionAt(other));
  const byCount = (names) =>
    [...Map.groupBy(names, (name) => name)]
      .sort((a, b) => b[1].length - a[1].length)
      .map(([name]) => name);
  const names = [
    suggestionAt(place),
    ...byCount(nearestTo(place).map(labelNow)),
    ...byCount(rivals),
  ];
  return [...new Set(names)].filter((name) => name && name !== labelAt(place));
}
