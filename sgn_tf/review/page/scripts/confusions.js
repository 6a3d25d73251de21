// The confusion matrix of the wrong rows that are undecided: given against suggested labels.

import { audit, classNames, rows } from "page/audit.js";
import { button, counted, element, table, written } from "page/dom.js";
import { isOpenFlag } from "page/filters.js";

const MOST_CLASSES = 30;

/** `show` is called with the filters for a cell's rows. */
export function confusionChart(show) {
  const pairOf = (given, suggested) => given * classNames.length + suggested;
  const counts = new Map();
  const confusion = classNames.map(() => 0);
  let most = 1;
  for (const place of audit.lists.labels.filter(isOpenFlag)) {
    const [given, suggested] = [rows.label[place], rows.suggested[place]];
    const count = (counts.get(pairOf(given, suggested)) ?? 0) + 1;
    counts.set(pairOf(given, suggested), count);
    for (const side of [given, suggested]) confusion[side] = Math.max(confusion[side], count);
    most = Math.max(most, count);
  }
  if (!counts.size) return element("p", "empty", "No wrong row is undecided.");
  const ranked = [...classNames.keys()].sort((a, b) => confusion[b] - confusion[a]);
  const isListed = (at) => confusion[at] || classNames.length <= MOST_CLASSES;
  const shown = ranked
    .filter(isListed)
    .slice(0, MOST_CLASSES)
    .sort((a, b) => a - b);

  function cell(given, suggested) {
    const count = counts.get(pairOf(given, suggested));
    if (!count) return element("td");
    const made = button("", () => show({ show: "open", given, suggested }), counted(count));
    made.title = `${classNames[given]} → ${classNames[suggested]}`;
    made.style.setProperty("--share", count / most);
    return element("td", "", made);
  }

  const lines = shown.map((given) =>
    element(
      "tr",
      "",
      written("th", "", classNames[given]),
      ...shown.map((suggested) => cell(given, suggested)),
    ),
  );
  const matrix = table(
    "matrix",
    ["", ...shown.map((at) => classNames[at])],
    element("tbody", "", ...lines),
  );
  matrix.classList.toggle(
    "upright",
    shown.some((at) => classNames[at].length > 5),
  );
  if (shown.length < classNames.length) {
    matrix
      .createCaption()
      .append(`The ${shown.length} most confused of ${counted(classNames.length)} classes`);
  }
  return matrix;
}
