// Draws one row of a list: as a card with a picture or a text, or as a line of a table.

import { audit, labelAt, previewAt, rows, showsPictures, suggestionAt } from "page/audit.js";
import { describe, kindOf } from "page/decision.js";
import { element, written } from "page/dom.js";
import { stays } from "page/faults.js";
import { chance, shortVerdict, shownLabel } from "page/opinion.js";
import { sizeAt, thumbnail } from "page/pictures.js";
import { changeOf } from "page/values.js";

const LONGEST_PLAIN_VALUE = 30;
const MOST_COLUMNS_ON_A_CARD = 8;

export const isProse = (value) => value.length > LONGEST_PLAIN_VALUE || value.includes("\n");

const valuesAt = (place) => previewAt(place) ?? audit.columns.map(() => "…");

const sample = showsPictures ? [] : [...rows.row.slice(0, 50).keys()].map(valuesAt);
const holdsProse = (column) =>
  sample.filter((values) => isProse(values[column])).length > sample.length / 4;
const { prose = [], plain = [] } = Object.groupBy((audit.columns ?? []).keys(), (column) =>
  holdsProse(column) ? "prose" : "plain",
);

/** Texts come first, since a person judges a row by them. */
export const columnOrder = [...prose, ...plain];

const isMostlyText = prose.length && columnOrder.length <= MOST_COLUMNS_ON_A_CARD;
export const layout = showsPictures ? "pictures" : isMostlyText ? "texts" : "table";

/** In a group, values that differ from the first row's are marked. */
function values(tag, place, first) {
  return columnOrder.map((column) => {
    const value = valuesAt(place)[column];
    const made = element(tag, isProse(value) ? "value prose" : "value", written("div", "", value));
    made.classList.toggle("differs", first !== undefined && value !== valuesAt(first)[column]);
    made.dataset.column = audit.columns[column];
    return made;
  });
}

function card(place, first, state, opinion) {
  const suggestion = opinion?.suggestion ? ["→ ", element("bdi", "", opinion.suggestion)] : [];
  const labels = element("div", "labels", written("p", "given", shownLabel(place)));
  if (opinion) labels.append(element("p", "suggestion", ...suggestion));
  const names = first === undefined ? [] : [rows.id[place], sizeAt(place)].filter(Boolean);
  const name = names.map((text) => written("p", "name minor", text));
  const foot = element("p", "foot minor", state, element("span", "chance", opinion?.chance ?? ""));
  const content = showsPictures
    ? thumbnail(place)
    : element("div", "text", ...values("div", place, first));
  return element("div", "", content, labels, ...name, foot);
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

/** The classes of an item, and the word for its state. */
function stateOf(walk, place) {
  const { fault } = walk.view;
  const decision = walk.shownDecision(place);
  if (fault && decision?.label !== null) {
    if (stays(fault, place)) return ["decided keep", "stays"];
    if (decision) return ["", `label ${describe(decision)}`];
  }
  if (decision) return [`decided ${kindOf(decision)}`, describe(decision)];
  if (walk.isBlind(place)) return ["", walk.view.isBlind || fault ? "" : "spot check"];
  return [shortVerdict(place), shortVerdict(place)];
}

/** All that an item shows beside its row's input. */
export function looksOf(walk, index) {
  const place = walk.shown[index];
  const [className, state] = stateOf(walk, place);
  const suggestion = changeOf(labelAt(place), suggestionAt(place)) ?? "";
  const opinion = walk.isBlind(place) ? ["", ""] : [suggestion, chance(place)];
  return [place, className, state, ...opinion];
}

export function item(walk, index) {
  const [place, className, word, suggestion, chance] = looksOf(walk, index);
  const opinion = walk.view.isBlind ? undefined : { suggestion, chance };
  const first = walk.view.isGrouped ? walk.groupAt[index][0] : undefined;
  const state = element("span", "state", word);
  const made = (layout === "table" ? tableLine : card)(place, first, state, opinion);
  made.className = `item ${className}`;
  Object.assign(made.dataset, { index, row: rows.row[place] });
  return made;
}
