// Draws the current row whole, beside the list.

import { audit, classNames, previewAt, rows, showsPictures, suggestionAt } from "page/audit.js";
import { describe } from "page/decision.js";
import { byId, element, written } from "page/dom.js";
import { columnOrder, isProse } from "page/items.js";
import { nearestRows } from "page/nearest.js";
import { chance, chanceTitle, longVerdict, shownLabel } from "page/opinion.js";
import { fileAddress, fullPicture, sizeAt } from "page/pictures.js";
import { voteLines } from "page/votes.js";

const ruler = new OffscreenCanvas(1, 1).getContext("2d");
// Numbers can bring a name for every row, and measuring is slow.
const longest = classNames.toSorted((a, b) => b.length - a.length).slice(0, 2000);
const widths = new Map(
  ["no change", ...longest].map((name) => [name, ruler.measureText(name).width]),
);
const longestNames = [...widths.keys()].sort((a, b) => widths.get(b) - widths.get(a)).slice(0, 20);

/** The longest names lie unseen under the real one, so that its box never changes size. */
function nameBox(title, name, className) {
  const spacers = longestNames.map((longest) => {
    const spacer = element("span", "spacer");
    spacer.dataset.name = longest;
    return spacer;
  });
  const names = element("span", "names", written("b", className, name), ...spacers);
  return element("p", "", element("span", "minor", title), names);
}

function verdict(place, isBlind) {
  const suggestion = isBlind ? undefined : suggestionAt(place);
  return [
    nameBox("Label", place === undefined ? "" : shownLabel(place), ""),
    nameBox(
      "Suggested",
      suggestion ?? (isBlind ? "hidden" : "no change"),
      suggestion ? "suggestion" : "minor",
    ),
  ];
}

function linkedId(place) {
  const href = fileAddress(place);
  const link = { href, target: "_blank", title: "Open the file" };
  return href ? Object.assign(element("a", "", rows.id[place]), link) : rows.id[place];
}

function facts(place, decision, isBlind) {
  const opinion = [
    ["Verdict", longVerdict(place)],
    [chanceTitle(place), chance(place)],
    ["Score", rows.score[place]?.toFixed(2)],
    ["Note", audit.classes[rows.label[place]]?.too_small && "This class is too small to judge."],
  ];
  const pairs = [
    ["Decision", decision && describe(decision)],
    ...(isBlind ? [] : opinion),
    ["Id", rows.id[place] !== String(rows.row[place]) && linkedId(place)],
    ["Row", String(rows.row[place])],
    ["Size", sizeAt(place)],
  ];
  return pairs
    .filter(([, value]) => value)
    .map(([name, value]) => element("p", "", element("span", "minor", name), written("bdi", "", value)));
}

/** The picture, or every value in full. */
export function content(place, picture = fullPicture) {
  if (showsPictures) return picture(place);
  const values = previewAt(place);
  if (!values) return element("p", "minor", "The page is too large to hold this row's values.");
  const parts = columnOrder.flatMap((column) => {
    const layout = isProse(values[column]) ? "prose" : "";
    return [written("dt", layout, audit.columns[column]), written("dd", layout, values[column])];
  });
  return element("dl", "values", ...parts);
}

let drawnPlace = null;

export function drawDetail(walk) {
  const { place } = walk;
  const isEmpty = place === undefined;
  const isBlind = walk.isBlind(place);
  byId("verdict").replaceChildren(...verdict(place, isBlind));
  if (place !== drawnPlace) {
    byId("content").replaceChildren(isEmpty ? "" : content(place));
    byId("content").scrollTop = 0;
    drawnPlace = place;
  }
  // Votes and neighbours would sway a spot check as the model's opinion does.
  const saysWhy = !isEmpty && !isBlind;
  byId("votes").replaceChildren(...(saysWhy ? voteLines(place) : []));
  byId("nearest").replaceChildren(...(saysWhy ? nearestRows(place) : []));
  byId("row-facts").replaceChildren(
    ...(isEmpty ? [] : facts(place, walk.shownDecision(place), isBlind)),
  );
}
