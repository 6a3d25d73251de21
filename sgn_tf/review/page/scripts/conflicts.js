// The dialog that settles rows which a loaded file decides differently.

import { places } from "page/audit.js";
import { describe } from "page/decision.js";
import { content } from "page/detail.js";
import { byId, counted, element, several, written } from "page/dom.js";
import { thumbnail } from "page/pictures.js";

const MOST_LISTED = 200;

const dialog = byId("conflicts");

function option(name, decision, isChecked, onchange) {
  const input = Object.assign(element("input"), {
    type: "radio",
    name: decision.row,
    checked: isChecked,
    onchange,
  });
  return element("label", "", input, ` ${name}: `, element("b", "", describe(decision)));
}

/**
 * `conflicts` holds pairs of the reviewer's decision and the file's. Resolves to those of the file's
 * that were chosen, or to undefined if the dialog was cancelled.
 */
export function settle(conflicts, fileName) {
  const taken = new Set(
    conflicts.filter(([mine, theirs]) => theirs.byPerson && !mine.byPerson).map((pair) => pair[1]),
  );
  const items = conflicts.slice(0, MOST_LISTED).map(([mine, theirs]) => {
    const sides = element(
      "div",
      "sides",
      written("p", "minor", `${mine.id || mine.row}, labelled ${mine.was || "with nothing"}`),
      option("Mine", mine, !taken.has(theirs), () => taken.delete(theirs)),
      option("The file's", theirs, taken.has(theirs), () => taken.add(theirs)),
    );
    const shown = places.has(mine.row) ? content(places.get(mine.row), thumbnail) : "";
    return element("div", "conflict", element("div", "content", shown), sides);
  });
  const more = conflicts.length - items.length;
  const note = more
    ? `${counted(more)} more are not listed. There a person's decision beats a bulk one, or else yours stays.`
    : "";
  byId("conflict-title").textContent =
    `${fileName} decides ${several(conflicts.length, "row")} differently`;
  byId("conflict-list").replaceChildren(...items, element("p", "hint", note));
  dialog.returnValue = "";
  dialog.showModal();
  return new Promise((resolve) => {
    dialog.onclose = () => {
      const all = conflicts.map((pair) => pair[1]);
      resolve({ chosen: [...taken], mine: [], theirs: all }[dialog.returnValue]);
    };
  });
}
