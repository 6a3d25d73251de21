// Turns keys into presses of buttons, and lets one gesture press only once.

import { byId } from "page/dom.js";

const DOUBLE_CLICK_MS = 500;
const BUTTONS = {
  k: "keep",
  r: "relabel",
  d: "drop",
  c: "choose",
  o: "only",
  x: "clear",
  u: "undo",
  f: "enlarge",
  pageup: "previous",
  pagedown: "next",
};
const ARROWS = ["arrowleft", "arrowright", "arrowup", "arrowdown"];

// Safari ends a composition before it reports the key that did so, and marks that key 229.
export const isComposing = (event) => event.isComposing || event.keyCode === 229;

/** Where a layout or an input method types no Latin letter, a key counts by its position. */
function nameOf({ key, code }) {
  const isForeign = ["Process", "Dead", "Unidentified"].includes(key) || /[^ -~]/.test(key);
  return (isForeign ? code.replace(/^Key/, "") : key).toLowerCase();
}

function onKey(event, move, takeClass) {
  const key = nameOf(event);
  if (event.defaultPrevented || document.querySelector("dialog[open]")) return;
  // A field can keep the focus for a moment after its dialog has closed.
  if (event.target.matches("nav :is(input, select)")) {
    const leaves = key === "escape" || (key === "enter" && event.target.matches("input"));
    if (leaves && !isComposing(event)) event.target.blur();
    return;
  }
  const isUndo = key === "z" && (event.ctrlKey || event.metaKey) && !event.shiftKey;
  if (!isUndo && (event.ctrlKey || event.metaKey || event.altKey)) return;
  if (/^[1-9]$/.test(key) && !event.repeat) takeClass(key - 1);
  const id = isUndo ? "undo" : BUTTONS[key];
  if (!id && !ARROWS.includes(key)) return;
  event.preventDefault();
  if (!id) move(key.replace("arrow", ""));
  else if (!event.repeat || key.startsWith("page")) byId(id).click();
}

function stop(event) {
  event.preventDefault();
  event.stopPropagation();
}

/** `move` is called with "left", "right", "up" or "down", and `takeClass` with a position. */
export function startKeys(move, takeClass) {
  addEventListener("keydown", (event) => onKey(event, move, takeClass));

  // A held key presses the focused button again, or types into the dialog that it opened.
  let firstTarget;
  const onAnyKey = (event) => {
    const pressesButton =
      event.key === "Enter" || (event.key === " " && event.target.matches("button"));
    if (!event.repeat) firstTarget = event.target;
    else if (pressesButton || (event.target !== firstTarget && event.target.matches("input")))
      stop(event);
  };
  addEventListener("keydown", onAnyKey, { capture: true });

  // The second half of a double click would land on a row that nobody has seen yet.
  let pressedAt = -Infinity;
  const onAnyClick = (event) => {
    if (event.detail > 1 && event.timeStamp - pressedAt < DOUBLE_CLICK_MS) stop(event);
    else if (event.detail && event.target.closest("button:not(.paging)"))
      pressedAt = event.timeStamp;
  };
  addEventListener("click", onAnyClick, { capture: true });
}
