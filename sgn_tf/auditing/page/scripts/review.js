// Joins the parts: what each button does, and when the page is drawn.

import { audit, classNames, isTest, labelAt, places, rows, suggestionAt } from "page/audit.js";
import { chooseClass } from "page/chooser.js";
import { DROP, decisionOn } from "page/decision.js";
import { change, decisionAt, refresh, undo } from "page/decisions.js";
import { drawDetail } from "page/detail.js";
import { button, byId, counted, several } from "page/dom.js";
import { filter, setFilters, startFilters } from "page/filters.js";
import { drawHeader, spotChecked, startHeader } from "page/header.js";
import { layout } from "page/items.js";
import { canUndo } from "page/journal.js";
import { startKeys } from "page/keys.js";
import { drawList, lineStep } from "page/list.js";
import { say } from "page/notices.js";
import { download, load } from "page/transfer.js";
import { views } from "page/views.js";
import { Walk } from "page/walk.js";

let walk;

function open(name, filters) {
  const view = views.get(name) ?? views.get("labels");
  history.replaceState(null, "", `#${name}`);
  setFilters(filters);
  say();
  byId("filters").hidden = !view.hasFilters;
  byId("accept").hidden = view !== views.get("labels");
  Object.assign(byId("advice"), { textContent: view.advice ?? "", hidden: !view.advice });
  document.body.classList.toggle("charted", Boolean(view.chart));
  if (view.chart) byId("rows").replaceChildren(view.chart((chosen) => open("labels", chosen)));
  restart(view);
}

function restart(view = walk.view) {
  walk = new Walk(view, filter(), view.isBlind || byId("show").value === "bulk");
  draw();
}

const acceptable = () =>
  walk.shown.filter(
    (place) => rows.verdict[place] === "wrong" && suggestionAt(place) && !decisionAt(place),
  );

function hint() {
  if (walk.canDecide || walk.place === undefined) return "Arrow keys move.";
  if (isTest(walk.place)) return "Test data is never changed.";
  const left = walk.shown.filter((place) => walk.isOpen(place)).length;
  return `${left ? `${counted(left)} left undecided.` : "This list is done."} Click a row to change it.`;
}

function draw() {
  drawHeader(walk.view);
  if (walk.view.chart) {
    for (const id of ["keep", "relabel", "drop", "choose", "clear", "undo", "previous", "next"])
      byId(id).disabled = true;
    return;
  }
  drawList(walk);
  drawDetail(walk);
  const [start, end] = walk.page;
  const suggestions = acceptable().length;
  const enabled = {
    keep: walk.canDecide && labelAt(walk.place),
    relabel: walk.canDecide,
    drop: walk.canDecide,
    choose: walk.canDecide,
    clear: walk.canDecide && walk.shownDecision(walk.place),
    undo: canUndo(),
    accept: suggestions,
    previous: start > 0,
    next: end < walk.shown.length,
  };
  for (const [id, isEnabled] of Object.entries(enabled)) byId(id).disabled = !isEnabled;
  byId("accept").textContent = `Accept ${several(suggestions, "suggestion")}`;
  byId("range").textContent = end
    ? `${counted(start + 1)}–${counted(end)} of ${counted(walk.shown.length)}`
    : "";
  byId("hint").textContent = hint();
}

function decide(label) {
  refresh();
  if (walk.canDecide) {
    change([decisionOn(rows.row[walk.place], label)]);
    if (label !== undefined) walk.advance();
    say();
  }
  if (walk.view.isBlind && spotChecked() === audit.lists.spot_check.length) {
    say(
      "The spot check is complete. ",
      button("primary", () => download(true), "Download it to measure the noise rate"),
    );
  }
  draw();
}

function relabel() {
  const others = classNames.filter((name) => name !== labelAt(walk.place));
  const suggestion = walk.view.isBlind ? undefined : suggestionAt(walk.place);
  const label = suggestion ?? (others.length === 1 ? others[0] : undefined);
  if (label === undefined) chooseClass(decide);
  else decide(label);
}

function acceptSuggestions() {
  refresh();
  const accepted = acceptable().map((place) =>
    decisionOn(rows.row[place], suggestionAt(place), false),
  );
  change(accepted);
  walk.advance();
  say(
    `Relabelled ${several(accepted.length, "wrong row")} in bulk. They do not count as verified. Undo takes them back.`,
  );
  draw();
}

function undoLast() {
  const undone = undo();
  const index = walk.shown.indexOf(places.get(undone[0]?.row));
  if (index >= 0) walk.pick(index);
  // Another tab may have decided the first of many rows since.
  if (index >= 0 && undone.length > 1) walk.advance();
  if (undone.length > 1) say(`Undid ${several(undone.length, "decision")}.`);
  else if (index < 0) say("Undid a decision on a row that this list does not show.");
  else say();
  draw();
}

const andDraw =
  (action) =>
  (...given) => {
    action(...given);
    draw();
  };

const BUTTONS = {
  keep: () => decide(labelAt(walk.place)),
  relabel,
  drop: () => decide(DROP),
  choose: () => chooseClass(decide),
  clear: () => decide(undefined),
  undo: undoLast,
  accept: acceptSuggestions,
  previous: andDraw(() => walk.turnPage(-1)),
  next: andDraw(() => walk.turnPage(1)),
  enlarge: andDraw(
    () => (byId("enlarge").ariaPressed = document.body.classList.toggle("enlarged")),
  ),
  load: () => byId("file").click(),
  download: () => download(walk.view.isBlind),
};

for (const [id, action] of Object.entries(BUTTONS)) byId(id).onclick = action;
byId("file").onchange = async () => {
  const [file] = byId("file").files;
  byId("file").value = "";
  if (file) await load(file);
  restart();
};
byId("rows").onclick = ({ target }) => {
  const item = target.closest(".item");
  if (item) andDraw(() => walk.pick(Number(item.dataset.index)))();
};
addEventListener("storage", andDraw(refresh));

const longestName = classNames.reduce((length, name) => Math.max(length, name.length), 0);
document.body.classList.toggle("long-names", longestName > 16);
document.body.classList.add(layout);
startHeader(open);
startFilters(() => restart());
startKeys(
  andDraw((way) =>
    walk.pick(walk.cursor + { left: -1, right: 1, up: lineStep(-1), down: lineStep(1) }[way]),
  ),
);
open(location.hash.slice(1) || "labels");
