// Draws one page of rows.

import { audit, labelAt } from "page/audit.js";
import { byId, element, table } from "page/dom.js";
import { item, layout } from "page/items.js";
import { chanceTitle } from "page/opinion.js";

function frame(walk, start, items) {
  if (!items.length) return element("p", "empty", "No row matches these filters.");
  const groups = Map.groupBy(items, (_, at) => walk.groupAt[start + at]);
  const parts = [...groups].map(([group, members]) => {
    const conflicts = walk.view.isGrouped && new Set(group.map(labelAt).filter(Boolean)).size > 1;
    return element(
      layout === "table" ? "tbody" : "div",
      conflicts ? "group conflicting" : "group",
      ...members,
    );
  });
  const grouping = walk.view.isGrouped ? "grouped" : "";
  if (layout !== "table") return element("div", `grid ${grouping}`, ...parts);
  const opinion = walk.view.isBlind ? [] : ["Suggested", chanceTitle(walk.shown[start])];
  return table(grouping, ["Id", "Label", ...opinion, "State", ...audit.columns], ...parts);
}

// Only items whose decision changed are made again, so that nothing flickers or scrolls.
let drawn = {};

export function drawList(walk) {
  const [start, end] = walk.page;
  const decisions = walk.shown.slice(start, end).map((place) => walk.shownDecision(place));
  if (drawn.walk !== walk || drawn.start !== start) {
    drawn = { walk, start, items: decisions.map((_, at) => item(walk, start + at)) };
    byId("rows").replaceChildren(frame(walk, start, drawn.items));
  } else {
    drawn.items.forEach((old, at) => {
      if (decisions[at] !== drawn.decisions[at])
        old.replaceWith((drawn.items[at] = item(walk, start + at)));
    });
  }
  drawn.decisions = decisions;
  drawn.items.forEach((made, at) => made.classList.toggle("current", start + at === walk.cursor));
  const sideways = byId("rows").scrollLeft;
  drawn.items[walk.cursor - start]?.scrollIntoView({ block: "nearest" });
  byId("rows").scrollLeft = sideways;
}

/** How far the cursor goes to reach the item above or below it. */
export function lineStep(direction) {
  const boxes = drawn.items?.map((made) => made.getBoundingClientRect()) ?? [];
  const at = drawn.walk?.cursor - drawn.start;
  if (!boxes[at]?.height) return direction;
  const distance = (box) => Math.hypot(box.left - boxes[at].left, 4 * (box.top - boxes[at].top));
  const beyond = boxes.filter((box) => direction * (box.top - boxes[at].top) > 1);
  if (!beyond.length) return direction > 0 ? boxes.length - at : -at - 1;
  return boxes.indexOf(beyond.reduce((a, b) => (distance(b) < distance(a) ? b : a))) - at;
}
