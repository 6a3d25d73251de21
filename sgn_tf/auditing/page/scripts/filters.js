// The filters above a list of rows.

import { audit, classNames, previewAt, rows, showsPictures } from "page/audit.js";
import { decisionAt } from "page/decisions.js";
import { byId, counted } from "page/dom.js";
import { searchable } from "page/spelling.js";

const DEFAULTS = { show: "all", given: "", suggested: "", search: "" };
const STATES = {
  all: () => true,
  flagged: (place) => rows.verdict[place] === "wrong",
  disputed: (place) => rows.verdict[place] === "disputed",
  undecided: (place) => !decisionAt(place),
  decided: (place) => decisionAt(place),
  bulk: (place) => decisionAt(place)?.byPerson === false,
};

const texts = [];

function textAt(place) {
  const values = showsPictures ? [] : (previewAt(place) ?? []);
  return (texts[place] ??= searchable(
    [rows.id[place], audit.votes[place] ?? "", ...values].join("\0"),
  ));
}

/** A test of whether a place passes the filters as they are now. */
export function filter() {
  const [show, given, suggested, typed] = Object.keys(DEFAULTS).map((id) => byId(id).value);
  const search = searchable(typed.trim());
  return (place) =>
    STATES[show](place) &&
    (given === "" || rows.label[place] === Number(given)) &&
    (suggested === "" || rows.suggested[place] === Number(suggested)) &&
    (search === "" || textAt(place).includes(search));
}

export function setFilters(values = {}) {
  for (const [id, value] of Object.entries({ ...DEFAULTS, ...values })) byId(id).value = value;
}

export function startFilters(onChange) {
  audit.classes.forEach(({ flagged, rows: size, too_small: isTooSmall }, position) => {
    const note = isTooSmall
      ? "too small to judge"
      : `${counted(flagged)} of ${counted(size)} wrong`;
    byId("given").append(new Option(`${classNames[position]} (${note})`, position));
    byId("suggested").append(new Option(classNames[position], position));
  });
  for (const select of byId("filters").querySelectorAll("select")) {
    // After a choice with the mouse, keys decide rows again instead of changing the filter.
    let byPointer = false;
    select.onpointerdown = () => (byPointer = true);
    select.onblur = () => (byPointer = false);
    select.onchange = () => {
      onChange();
      if (byPointer) select.blur();
    };
  }
  byId("search").placeholder = showsPictures ? "Find an id" : "Find an id or text";
  byId("search").oninput = onChange;
}
