// Numbers and sets of tags: how they are spelled, and the dialog in which one is edited.

import { classNames, editor, hasClasses } from "page/audit.js";
import { byId, element } from "page/dom.js";
import { isComposing } from "page/keys.js";
import { hasWords, loose, searchable } from "page/spelling.js";

const [dialog, field, list, hint] = ["editor", "value", "toggles", "value-hint"].map(byId);
const isNumber = editor.kind === "number";
const tags = editor.names?.map(String) ?? [];
const tagByKey = new Map(tags.map((tag) => [loose(tag), tag]));
let onValue, chosen, known;

const tagsIn = (label) => (!label || label === editor.none ? [] : label.split(editor.joint));
const joined = (some) => tags.filter((tag) => some.has(tag)).join(editor.joint) || editor.none;

/** The label that a text spells, as the audit writes it. Undefined if it is none. */
export function valueIn(text) {
  if (hasClasses || !text.trim()) return undefined;
  if (!isNumber) {
    const found = tagsIn(text.trim()).map((tag) => tagByKey.get(loose(tag)));
    return found.includes(undefined) ? undefined : joined(new Set(found));
  }
  // 1,200 could be two numbers.
  const plain = text.trim().replace(/^([+-]?\d*),(?!\d{3}$)(\d+)$/, "$1.$2");
  const isPlain = /^[+-]?(\d+\.?\d*|\.\d+)(e[+-]?\d+)?$/i.test(plain);
  if (!isPlain || !Number.isFinite(Number(plain))) return undefined;
  known ??= new Map(classNames.map((name) => [Number(name), name]));
  return known.get(Number(plain)) ?? String(Number(plain));
}

/** What turns one set of tags into another, such as "+joy −anger". A number is itself. */
export function changeOf(label, next) {
  if (hasClasses || isNumber || !next || !label) return next;
  const [before, after] = [label, next].map((own) => new Set(tagsIn(own)));
  const only = (sign, one, other) => [...one].filter((t) => !other.has(t)).map((t) => sign + t);
  return [...only("+", after, before), ...only("−", before, after)].join(" ");
}

/** Starts from `label`, and calls `then` with the new one. */
export function editValue(label, then) {
  [onValue, chosen] = [then, new Set(isNumber ? [] : tagsIn(label))];
  field.value = isNumber ? label : "";
  field.placeholder = isNumber ? "A number" : "Find a tag";
  field.inputMode = isNumber ? "decimal" : "text";
  draw();
  dialog.showModal();
  field.select();
}

function toggle(tag) {
  if (!chosen.delete(tag)) chosen.add(tag);
}

/** The best fit comes first. */
function matches() {
  const [fits, typed] = [hasWords(field.value), searchable(field.value.trim())];
  const closeness = (tag) => (searchable(tag) === typed) + searchable(tag).startsWith(typed);
  const found = tags.filter((tag) => fits(searchable(tag)));
  return found.sort((a, b) => closeness(b) - closeness(a) || chosen.has(b) - chosen.has(a));
}

function draw() {
  const boxes = matches().map((tag) => {
    const box = Object.assign(element("input"), { type: "checkbox", checked: chosen.has(tag) });
    box.onchange = () => toggle(tag);
    return element("label", "", box, element("bdi", "", tag));
  });
  list.replaceChildren(...boxes);
  const typing = boxes.length ? "Enter switches the first tag." : "No such tag.";
  hint.textContent = isNumber || !field.value.trim() ? "Enter saves." : typing;
}

function save() {
  const label = isNumber ? valueIn(field.value) : joined(chosen);
  if (label === undefined) {
    hint.textContent = "Type a number such as 1200.5, without units or marks for thousands.";
    return;
  }
  dialog.close();
  document.activeElement.blur();
  onValue(label);
}

field.oninput = draw;
dialog.onkeydown = (event) => {
  if (event.key !== "Enter" || isComposing(event) || event.target.matches("button")) return;
  event.preventDefault();
  if (isNumber || event.target !== field || !field.value.trim()) return save();
  const [first] = matches();
  if (first === undefined) return;
  toggle(first);
  field.value = "";
  draw();
};
byId("save-value").onclick = save;
byId("cancel-value").onclick = () => dialog.close();
