// Joins the parts: what each button does, and when the page is drawn.

import { audit, classNames, hasClasses, isTest, labelAt, places, rows } from "page/audit.js";
import { suggestionAt } from "page/audit.js";
import { chooseClass } from "page/chooser.js";
import { writeCopy } from "page/copy.js";
import { DROP } from "page/decision.js";
import { change, isDropped, labelNow, onLabel, refresh, store, undo } from "page/decisions.js";
import { drawDetail } from "page/detail.js";
import { button, byId, counted, several } from "page/dom.js";
import { droppingSpares, keepingOnly, spareRows, stays, withStay } from "page/faults.js";
import { filter, filterQuery, isOpenFlag, setFilters, startFilters } from "page/filters.js";
import { drawHeader, spotChecked, startHeader } from "page/header.js";
import { layout } from "page/items.js";
import { startKeys } from "page/keys.js";
import { adoptLessons, fetchLessons } from "page/lessons.js";
import { drawList, lineStep } from "page/list.js";
import { fetchNearest, likelyClasses } from "page/nearest.js";
import { say, warn } from "page/notices.js";
import { download, load } from "page/transfer.js";
import { editValue } from "page/values.js";
import { views } from "page/views.js";
import { Walk } from "page/walk.js";

const ON_A_ROW = ["keep", "relabel", "drop", "choose", "only", "clear"];

// Few classes each have a digit as their key, unless it could be mistaken for a class's name.
const hasDigits =
  hasClasses && classNames.length < 10 && !classNames.some((name) => /^\d/.test(name));
const numbered = hasDigits ? classNames : [];

let walk;

function open(name, filters) {
  const view = views.get(name) ?? views.get("labels");
  setFilters(view.hasFilters ? filters : {});
  say();
  byId("filters").hidden = !view.hasFilters;
  byId("accept").hidden = view !== views.get("labels");
  byId("sweep").hidden = !view.fault;
  byId("only").hidden = view.fault !== "duplicate";
  Object.assign(byId("advice"), { textContent: view.advice ?? "", hidden: !view.advice });
  document.body.classList.toggle("charted", Boolean(view.chart));
  restart(view);
}

function restart(view = walk.view) {
  const [name] = [...views].find(([, own]) => own === view);
  history.replaceState(null, "", `#${[name, filterQuery()].filter(Boolean).join("?")}`);
  adoptLessons();
  walk = new Walk(view, filter(), byId("show").value === "bulk");
  draw();
}

const acceptable = () => walk.shown.filter((place) => isOpenFlag(place) && suggestionAt(place));

function hint() {
  if (walk.place === undefined) return "";
  if (walk.canDecide && walk.view.fault) return "Keep lets the row stay, whatever its label.";
  const keys = numbered.map((name, at) => `${at + 1} \u2068${name}\u2069`).join(" · ");
  if (walk.canDecide) return `${walk.isBlind(walk.place) ? "Spot check. " : ""}${keys}`;
  if (isTest(walk.place)) return "Test data is never changed.";
  const left = walk.shown.filter((place) => walk.isOpen(place)).length;
  return `${left ? `${counted(left)} left undecided.` : "This list is done."} Click a row to change it.`;
}

function draw() {
  const { view, place } = walk;
  drawHeader(view);
  if (view.chart) {
    adoptLessons();
    byId("rows").replaceChildren(view.chart((chosen) => open("labels", chosen)));
    for (const id of [...ON_A_ROW, "undo", "previous", "next"]) byId(id).disabled = true;
    return;
  }
  drawList(walk);
  drawDetail(walk);
  if (store.isReachable()) fetchNearest(place).then((isNew) => isNew && drawDetail(walk));
  const [start, end] = walk.page;
  const [suggestions, spares] = [acceptable().length, view.fault ? spareRows(view).length : 0];
  const canSave = store.isReachable();
  const canDecide = canSave && walk.canDecide;
  const isSettled = view.fault && (isDropped(place) || stays(view.fault, place));
  const enabled = {
    keep: canDecide && (view.fault || labelAt(place)),
    relabel: canDecide,
    drop: canDecide,
    choose: canDecide,
    only: canDecide && view.fault === "duplicate",
    clear: canDecide && (isSettled || walk.shownDecision(place)),
    undo: canSave && store.canUndo(),
    accept: canSave && suggestions,
    sweep: canSave && spares,
    previous: start > 0,
    next: end < walk.shown.length,
  };
  for (const [id, isEnabled] of Object.entries(enabled)) byId(id).disabled = !isEnabled;
  byId("accept").textContent = `Accept ${several(suggestions, "suggestion")}`;
  byId("sweep").textContent =
    view.fault === "duplicate"
      ? `Keep one of each, drop ${counted(spares)}`
      : `Drop all ${counted(spares)}`;
  byId("range").textContent = end
    ? `${counted(start + 1)}–${counted(end)} of ${counted(walk.shown.length)}`
    : "";
  byId("hint").textContent = hint();
}

let isSaving = false;

/** Runs one step at a time. A key that comes sooner would decide a row that nobody has seen yet. */
const saving =
  (step) =>
  async (...given) => {
    if (isSaving) return;
    document.body.ariaBusy = isSaving = true;
    try {
      refresh();
      await step(...given);
    } catch (error) {
      warn(`That step is not confirmed. ${error.message}`);
    }
    document.body.ariaBusy = isSaving = false;
    draw();
  };

/** The only moment at which the queue changes its order, so that it never does under the eye. */
function advance() {
  if (adoptLessons() && walk.view === views.get("labels")) walk.reorder();
  walk.advance();
}

/** `decisionsOn` gives the decisions for the current row, after which the walk goes on or not. */
const decide = saving(async (decisionsOn, goesOn = true) => {
  if (!walk.canDecide) return;
  const [{ place }, before] = [walk, spotChecked()];
  await change(decisionsOn(place));
  if (walk.place === place) goesOn ? advance() : walk.pick(walk.cursor);
  say();
  const isComplete = spotChecked() === audit.lists.spot_check.length;
  if (!audit.isServed && walk.view.isBlind && isComplete) {
    say(
      "The spot check is complete. ",
      button("primary", () => download(true), "Download it to measure the noise rate"),
    );
  } else if (isComplete && before < spotChecked()) say("The spot check is complete.");
});

// Where the question is a fault, a new label does not answer it.
const decideLabel = (label) =>
  decide((place) => [onLabel(rows.row[place], label)], label === DROP || !walk.view.fault);

function keep() {
  const { fault } = walk.view;
  if (fault) decide((place) => [withStay(fault, place, true)]);
  else decideLabel(labelAt(walk.place));
}

function clear() {
  const { fault } = walk.view;
  const reopens = (place) => fault && (isDropped(place) || stays(fault, place));
  decide(
    (place) => [reopens(place) ? withStay(fault, place, false) : onLabel(rows.row[place])],
    false,
  );
}

function choose() {
  if (!hasClasses) editValue(labelNow(walk.place), decideLabel);
  else chooseClass(walk.isBlind(walk.place) ? [] : likelyClasses(walk.place), decideLabel);
}

function relabel() {
  const others = classNames.filter((name) => name !== labelAt(walk.place));
  const suggestion = walk.isBlind(walk.place) ? undefined : suggestionAt(walk.place);
  const label = suggestion ?? (hasClasses && others.length === 1 ? others[0] : undefined);
  if (label === undefined) choose();
  else decideLabel(label);
}

async function acceptSuggestions() {
  const accepted = acceptable().map((place) =>
    onLabel(rows.row[place], suggestionAt(place), false),
  );
  await change(accepted);
  advance();
  say(
    `Relabelled ${several(accepted.length, "wrong row")} in bulk. They do not count as verified. Undo takes them back.`,
  );
}

async function dropSpares() {
  const dropped = droppingSpares(walk.view);
  await change(dropped);
  advance();
  say(`Dropped ${several(dropped.length, "row")}. Undo takes them back.`);
}

async function undoLast() {
  const undone = await undo();
  const index = walk.shown.indexOf(places.get(undone[0]?.row));
  if (index >= 0) walk.pick(index);
  // Another tab may have decided the first of many rows since.
  if (index >= 0 && undone.length > 1) walk.advance();
  if (!undone.length) say("Nothing was undone, since another tab has decided that row since.");
  else if (undone.length > 1) say(`Undid ${several(undone.length, "decision")}.`);
  else if (index < 0) say("Undid a decision on a row that this list does not show.");
  else say();
}

const andDraw =
  (action) =>
  (...given) => {
    action(...given);
    draw();
  };

const BUTTONS = {
  keep,
  relabel,
  drop: () => decideLabel(DROP),
  choose,
  only: () => decide(keepingOnly),
  clear,
  undo: saving(undoLast),
  accept: saving(acceptSuggestions),
  sweep: saving(dropSpares),
  previous: andDraw(() => walk.turnPage(-1)),
  next: andDraw(() => walk.turnPage(1)),
  enlarge: andDraw(
    () => (byId("enlarge").ariaPressed = document.body.classList.toggle("enlarged")),
  ),
  load: () => byId("file").click(),
  download: () => download(walk.view.isBlind),
  write: writeCopy,
};

for (const [id, action] of Object.entries(BUTTONS)) byId(id).onclick = action;
byId("file").onchange = async () => {
  const [file] = byId("file").files;
  byId("file").value = "";
  if (file) await saving(load)(file);
  restart();
};
byId("rows").onclick = ({ target }) => {
  const item = target.closest(".item");
  if (item) andDraw(() => walk.pick(Number(item.dataset.index)))();
};

const longestName = classNames.reduce((length, name) => Math.max(length, name.length), 0);
document.body.classList.toggle("long-names", longestName > 16);
document.body.classList.add(layout);
document.body.classList.toggle("voted", audit.votes.annotators.length > 0);
document.body.classList.toggle("explained", Boolean(audit.isServed));
if (!hasClasses) byId("choose").lastChild.textContent = "Edit";
startHeader(open);
startFilters(() => restart());
startKeys(
  andDraw((way) =>
    walk.pick(walk.cursor + { left: -1, right: 1, up: lineStep(-1), down: lineStep(1) }[way]),
  ),
  (at) => at < numbered.length && !byId("choose").disabled && decideLabel(numbered[at]),
);
await fetchLessons();
const [name, query] = location.hash.slice(1).split("?");
open(name, Object.fromEntries(new URLSearchParams(query)));
store.watch(() => {
  andDraw(refresh)();
  fetchLessons().then((isNew) => isNew && draw());
});
document.body.ariaBusy = false;
