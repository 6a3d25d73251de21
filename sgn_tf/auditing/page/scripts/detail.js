// Draws the current row whole, beside the list.

import { audit, classNames, previewAt, rows, showsPictures, suggestionAt } from "page/audit.js";
import { describe } from "page/decision.js";
import { byId, element, written } from "page/dom.js";
import { isProse } from "page/items.js";
import { chance, chanceTitle, longVerdict, shownLabel } from "page/opinion.js";
import { fileAddress, fullPicture } from "page/pictures.js";

const ruler = new OffscreenCanvas(1, 1).getContext("2d");
const widths = new Map(
  ["no change", ...classNames].map((name) => [name, ruler.measureText(name).width]),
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

function pairList(className, pairs) {
  const parts = pairs.flatMap(([name, value]) => {
    const layout = className === "values" && isProse(value) ? "prose" : "";
    return [written("dt", layout, name), written("dd", layout, value)];
  });
  return element("dl", className, ...parts);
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
    ["Votes", audit.votes[place]],
    ["Note", audit.classes[rows.label[place]]?.too_small && "This class is too small to judge."],
  ];
  const pairs = [
    ["Decision", decision && describe(decision)],
    ...(isBlind ? [] : opinion),
    ["Id", linkedId(place)],
    ["Row", String(rows.row[place])],
  ];
  return pairList(
    "facts",
    pairs.filter(([, value]) => value),
  );
}

/** The picture, or every value in full. */
export function content(place, picture = fullPicture) {
  if (showsPictures) return picture(place);
  const values = previewAt(place);
  if (!values) return element("p", "minor", "The page is too large to hold this row's values.");
  return pairList(
    "values",
    values.map((value, column) => [audit.columns[column], value]),
  );
}

let drawnPlace = null;

export function drawDetail(walk) {
  const { place, view } = walk;
  const isEmpty = place === undefined;
  byId("verdict").replaceChildren(...verdict(place, view.isBlind));
  if (place !== drawnPlace) {
    byId("content").replaceChildren(isEmpty ? "" : content(place));
    byId("detail").scrollTop = 0;
    drawnPlace = place;
  }
  byId("row-facts").replaceChildren(
    isEmpty ? "" : facts(place, walk.shownDecision(place), view.isBlind),
  );
}
