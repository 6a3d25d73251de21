// The dialog in which a class is found by typing, or added.

import { allClasses } from "page/decisions.js";
import { button, byId, counted, element } from "page/dom.js";
import { isComposing } from "page/keys.js";
import { loose, searchable } from "page/spelling.js";

const MOST_CHOICES = 100;

const [dialog, field, list] = ["chooser", "class-search", "choices"].map(byId);
let onChoice;

export function chooseClass(then) {
  onChoice = then;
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
  const names = allClasses();
  const isSame = (name) => loose(name) === loose(typed);
  const closeness = (name) =>
    (name === typed) + (searchable(name) === search) + searchable(name).startsWith(search);
  const matches = names.filter((name) => searchable(name).includes(search) || isSame(name));
  matches.sort((a, b) => closeness(b) - closeness(a));
  const choices = matches
    .slice(0, MOST_CHOICES)
    .map((name) => choice("", name, element("bdi", "", name)));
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
