// Draws one row of a list: as a card with a picture or a text, or as a line of a table.

import { audit, previewAt, rows, showsPictures, suggestionAt } from "page/audit.js";
import { describe, kindOf } from "page/decision.js";
import { element, written } from "page/dom.js";
import { chance, shortVerdict, shownLabel } from "page/opinion.js";
import { thumbnail } from "page/pictures.js";

const LONGEST_PLAIN_VALUE = 30;
const MOST_COLUMNS_ON_A_CARD = 8;

export const isProse = (value) => value.length > LONGEST_PLAIN_VALUE || value.includes("\n");

const valuesAt = (place) => previewAt(place) ?? audit.columns.map(() => "…");

function isMostlyText() {
  const sample = [...rows.row.slice(0, 50).keys()].map(valuesAt);
  const texts = sample.filter((values) => values.some(isProse));
  return audit.columns.length <= MOST_COLUMNS_ON_A_CARD && texts.length > sample.length / 4;
}

export const layout = showsPictures ? "pictures" : isMostlyText() ? "texts" : "table";

/** In a group, values that differ from the first row's are marked. */
function values(tag, place, first) {
  return valuesAt(place).map((value, column) => {
    const made = element(tag, isProse(value) ? "value prose" : "value", written("div", "", value));
    made.classList.toggle("differs", first !== undefined && value !== valuesAt(first)[column]);
    made.dataset.column = audit.columns[column];
    return made;
  });
}

function card(place, first, state, opinion) {
  const suggestion = opinion?.suggestion ? ["→\u00a0", element("bdi", "", opinion.suggestion)] : [];
  const labels = element("div", "labels", written("p", "given", shownLabel(place)));
  if (opinion) labels.append(element("p", "suggestion", ...suggestion));
  const name = first === undefined ? "" : written("p", "name minor", rows.id[place]);
  const foot = element("p", "foot minor", state, element("span", "chance", opinion?.chance ?? ""));
  const content = showsPictures
    ? thumbnail(place)
    : element("div", "text", ...values("div", place, first));
  return element("div", "", content, labels, name, foot);
}

function tableLine(place, first, state, opinion) {
  return element(
    "tr",
    "",
    written("td", "minor", rows.id[place]),
    written("td", "given", shownLabel(place)),
    ...(opinion
      ? [written("td", "suggestion", opinion.suggestion), element("td", "minor", opinion.chance)]
      : []),
    element("td", "", state),
    ...values("td", place, first),
  );
}

export function item(walk, index) {
  const place = walk.shown[index];
  const { isBlind, isGrouped } = walk.view;
  const decision = walk.shownDecision(place);
  const opinion = isBlind
    ? undefined
    : { suggestion: suggestionAt(place) ?? "", chance: chance(place) };
  const verdict = isBlind ? "" : shortVerdict(place);
  const state = element("span", "state", decision ? describe(decision) : verdict);
  const first = isGrouped ? walk.groupAt[index][0] : undefined;
  const made = (layout === "table" ? tableLine : card)(place, first, state, opinion);
  made.className = `item ${decision ? `decided ${kindOf(decision)}` : verdict}`;
  Object.assign(made.dataset, { index, row: rows.row[place] });
  return made;
}
