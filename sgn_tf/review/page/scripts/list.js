// Draws one page of rows.

import { audit } from "page/audit.js";
import { byId, counted, element, table } from "page/dom.js";
import { hasConflict } from "page/faults.js";
import { columnOrder, item, layout, looksOf } from "page/items.js";
import { chanceTitle } from "page/opinion.js";

function frame(walk, start, items) {
  if (!items.length) return element("p", "empty", "No row matches these filters.");
  const groups = Map.groupBy(items, (_, at) => walk.groupAt[start + at]);
  const parts = [...groups].map(([group, members]) => {
    const part = element(layout === "table" ? "tbody" : "div", "group", ...members);
    if (walk.view.isGrouped) part.dataset.size = `${counted(group.length)} copies`;
    drawn.groups.set(part, group);
    return part;
  });
  const grouping = walk.view.isGrouped ? "grouped" : "";
  if (layout !== "table") return element("div", `grid ${grouping}`, ...parts);
  const opinion = walk.view.isBlind ? [] : ["Suggested", chanceTitle(walk.shown[start])];
  const columns = columnOrder.map((column) => audit.columns[column]);
  return table(grouping, ["Id", "Label", ...opinion, "State", ...columns], ...parts);
}

// Only items whose looks changed are made again, so that nothing flickers or scrolls.
let drawn = {};

export function drawList(walk) {
  const [start, end] = walk.page;
  const looks = walk.shown.slice(start, end).map((_, at) => `${looksOf(walk, start + at)}`);
  if (drawn.walk !== walk || drawn.start !== start || drawn.looks.length !== looks.length) {
    drawn = { walk, start, groups: new Map(), items: looks.map((_, at) => item(walk, start + at)) };
    byId("rows").replaceChildren(frame(walk, start, drawn.items));
  } else {
    drawn.items.forEach((old, at) => {
      if (looks[at] !== drawn.looks[at]) old.replaceWith((drawn.items[at] = item(walk, start + at)));
    });
  }
  drawn.looks = looks;
  for (const [part, group] of walk.view.isGrouped ? drawn.groups : [])
    part.classList.toggle("conflicting", hasConflict(group));
  drawn.items.forEach((made, at) => made.classList.toggle("current", start + at === walk.cursor));
  // News from the server must not scroll a list back that the reviewer is looking through.
  if (drawn.cursor === walk.cursor) return;
  drawn.cursor = walk.cursor;
  const [sideways, down] = [byId("rows").scrollLeft, scrollY];
  drawn.items[walk.cursor - start]?.scrollIntoView({ block: "nearest" });
  byId("rows").scrollLeft = sideways;
  scrollTo(0, down);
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
