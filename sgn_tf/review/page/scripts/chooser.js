// The dialog in which a class is found by typing, or added.

import { kindOf } from "page/decision.js";
import { allClasses, byRow } from "page/decisions.js";
import { button, byId, counted, element } from "page/dom.js";
import { isComposing } from "page/keys.js";
import { hasWords, loose, searchable } from "page/spelling.js";

const MOST_CHOICES = 100;
// So few classes are all in sight, and are quicker to find in an order that never changes.
const MOST_IN_FIXED_ORDER = 10;
const MOST_OF_A_KIND = 4;

const [dialog, field, list] = ["chooser", "class-search", "choices"].map(byId);
let onChoice, firsts;

function firstChoices(likely) {
  if (allClasses().length <= MOST_IN_FIXED_ORDER) return new Map();
  const relabelled = [...byRow.values()].filter((one) => one.byPerson && kindOf(one) === "relabel");
  const recent = new Set(relabelled.map(({ label }) => label).reverse());
  const found = new Map(likely.slice(0, MOST_OF_A_KIND).map((name) => [name, "likely"]));
  const others = [...recent].filter((name) => !found.has(name)).slice(0, MOST_OF_A_KIND);
  return new Map([...found, ...others.map((name) => [name, "recent"])]);
}

/** `then` is called with the class. Those that are `likely` come first, and then recent ones. */
export function chooseClass(likely, then) {
  [onChoice, firsts] = [then, firstChoices(likely)];
  field.value = "";
  dialog.showModal();
  drawChoices();
}

function choice(className, name, ...words) {
  const choose = () => {
    dialog.close();
    document.activeElement.blur();
    onChoice(name);
  };
  const made = button(className, choose, ...words);
  made.onfocus = () => highlight(made);
  return made;
}

function drawChoices() {
  const typed = field.value.trim().normalize("NFC");
  const search = searchable(typed);
  const names = [...new Set([...firsts.keys(), ...allClasses()])];
  const fits = hasWords(typed);
  const isSame = (name) => loose(name) === loose(typed);
  const closeness = (name) =>
    (name === typed) + (searchable(name) === search) + searchable(name).startsWith(search);
  const matches = names.filter((name) => fits(searchable(name)) || isSame(name));
  matches.sort((a, b) => closeness(b) - closeness(a));
  const choices = matches
    .slice(0, MOST_CHOICES)
    .map((name) => choice("", name, element("bdi", "", name)));
  choices.forEach((made, at) => (made.dataset.note = firsts.get(matches[at]) ?? ""));
  const more = matches.length - choices.length;
  const note = more
    ? `${counted(more)} more: keep typing.`
    : matches.length
      ? ""
      : "No such class.";
  const added =
    typed &&
    !names.some(isSame) &&
    choice("add", typed, "Add the class ", element("bdi", "", typed));
  list.replaceChildren(...choices, element("p", "hint", note), added || "");
  list.scrollTop = 0;
  // A slip of the finger must not add a class, so that choice is never the first.
  highlight(choices[0]);
}

function highlight(chosen) {
  list.querySelector(".current")?.classList.remove("current");
  chosen?.classList.add("current");
  chosen?.scrollIntoView({ block: "nearest" });
}

function isInSight(chosen) {
  const [box, frame] = [chosen, list].map((part) => part.getBoundingClientRect());
  return box.bottom > frame.top && box.top < frame.bottom;
}

field.oninput = drawChoices;
field.onkeydown = (event) => {
  if (isComposing(event) || !["Enter", "ArrowDown", "ArrowUp"].includes(event.key)) return;
  event.preventDefault();
  const choices = [...list.querySelectorAll("button")];
  const current = list.querySelector(".current");
  if (event.key !== "Enter") {
    highlight(choices[choices.indexOf(current) + (event.key === "ArrowUp" ? -1 : 1)] ?? current);
  } else if (current && isInSight(current)) {
    current.click();
  } else {
    highlight(current);
  }
};
dialog.onclick = (event) => event.target === dialog && dialog.close();
