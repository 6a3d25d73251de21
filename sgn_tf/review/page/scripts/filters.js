// The filters above a list of rows.

import { audit, classNames, hasClasses, labelAt, previewAt, rows, showsPictures } from "page/audit.js";
import { decisionAt } from "page/decisions.js";
import { byId, counted } from "page/dom.js";
import { hasWords, searchable } from "page/spelling.js";
import { hasVoted, isSplit, voters, votesAt } from "page/votes.js";

const DEFAULTS = { show: "all", given: "", suggested: "", voter: "", search: "" };

export const isOpenFlag = (place) => rows.verdict[place] === "wrong" && !decisionAt(place);

const STATES = {
  all: () => true,
  flagged: (place) => rows.verdict[place] === "wrong",
  open: isOpenFlag,
  disputed: (place) => rows.verdict[place] === "disputed",
  undecided: (place) => !decisionAt(place),
  decided: (place) => decisionAt(place),
  bulk: (place) => decisionAt(place)?.byPerson === false,
  split: isSplit,
};

const texts = [];

function textAt(place) {
  const values = showsPictures ? [] : (previewAt(place) ?? []);
  return (texts[place] ??= searchable(
    [rows.id[place], hasClasses ? "" : labelAt(place), ...votesAt(place).flat(2), ...values].join("\0"),
  ));
}

/** A test of whether a place passes the filters as they are now. */
export function filter() {
  const [show, given, suggested, voter, typed] = Object.keys(DEFAULTS).map((id) => byId(id).value);
  const matches = hasWords(typed);
  return (place) =>
    STATES[show](place) &&
    (given === "" || rows.label[place] === Number(given)) &&
    (suggested === "" || rows.suggested[place] === Number(suggested)) &&
    (voter === "" || hasVoted(Number(voter), place)) &&
    (typed.trim() === "" || matches(textAt(place)));
}

/** Those that are set, as the query of an address. */
export function filterQuery() {
  const pairs = Object.keys(DEFAULTS).map((id) => [id, byId(id).value]);
  return String(new URLSearchParams(pairs.filter(([id, value]) => value !== DEFAULTS[id])));
}

export function setFilters(values = {}) {
  for (const [id, usual] of Object.entries(DEFAULTS)) {
    byId(id).value = values[id] ?? usual;
    byId(id).value ||= usual; // an address can name a choice that this audit lacks
  }
}

export function startFilters(onChange) {
  byId("given").hidden = byId("suggested").hidden = !hasClasses;
  (hasClasses ? audit.classes : []).forEach(({ flagged, rows: size, too_small: isTooSmall }, position) => {
    const note = isTooSmall
      ? "too small to judge"
      : `${counted(flagged)} of ${counted(size)} wrong`;
    // The server's opinion moves on from the audit's, and the Progress tab has its counts.
    const words = classNames[position] + (audit.isServed && !isTooSmall ? "" : ` (${note})`);
    byId("given").append(new Option(words, position));
    byId("suggested").append(new Option(classNames[position], position));
  });
  voters.forEach((name, position) => byId("voter").append(new Option(name, position)));
  byId("voter").hidden = !voters.length;
  if (voters.length) byId("show").append(new Option("Split votes", "split"));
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
  if (!hasClasses) byId("search").placeholder = "Find a label, id or text";
  byId("search").oninput = onChange;
}
