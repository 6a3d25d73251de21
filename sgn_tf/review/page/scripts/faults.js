// Settles copies, test leaks and blanks. A row is settled by being dropped, or by being let stay
// despite that fault. A decision on its label is about something else, and settles nothing.

import { audit, isTest, rows } from "page/audit.js";
import { DROP, decisionOn } from "page/decision.js";
import { decisionAt, entryAt, isDropped, labelNow, onLabel } from "page/decisions.js";

export const FAULTS = ["duplicate", "test_leak", "blank"];

const copiesOf = new Map(
  audit.lists.duplicate.flatMap((group) => group.map((place) => [place, group])),
);

export const stays = (fault, place) => entryAt(place)?.stays.includes(fault);

function isLastCopy(place) {
  return !copiesOf.get(place).some((other) => other !== place && !isDropped(other));
}

export function isUnsettled(fault, place) {
  if (isTest(place) || isDropped(place) || stays(fault, place)) return false;
  return fault !== "duplicate" || !isLastCopy(place);
}

/** Lets the row stay, or else opens the question again. Either takes back a drop. */
export function withStay(fault, place, isStaying) {
  const { label, byPerson, stays: before = [] } = entryAt(place) ?? {};
  const after = FAULTS.filter((name) => (name === fault ? isStaying : before.includes(name)));
  return decisionOn(rows.row[place], label ?? undefined, byPerson, after);
}

const dropping = (places) => places.map((place) => onLabel(rows.row[place], DROP));

export function keepingOnly(place) {
  const others = copiesOf.get(place).filter((other) => other !== place && !isDropped(other));
  return [...(isDropped(place) ? [withStay("duplicate", place, false)] : []), ...dropping(others)];
}

export const hasConflict = (group) =>
  new Set(
    group
      .filter((place) => !isDropped(place))
      .map(labelNow)
      .filter(Boolean),
  ).size > 1;

function worth(place) {
  const [width, height, bytes] = audit.sizes[place] ?? [0, 0, 0];
  const marks = [stays("duplicate", place), labelNow(place), decisionAt(place)?.byPerson];
  return [...marks.map((mark) => Number(Boolean(mark))), width * height, bytes];
}

function bestOf(group) {
  const ranked = group.filter((place) => !isDropped(place)).map((place) => [place, worth(place)]);
  ranked.sort(([, a], [, b]) => a.map((value, at) => b[at] - value).find(Boolean) ?? 0);
  return ranked[0]?.[0];
}

/** The rows that one click drops. Copies whose labels conflict are left for a person to choose. */
export function spareRows({ fault, groups }) {
  const unsettled = (group) => group.filter((place) => isUnsettled(fault, place));
  if (fault !== "duplicate") return groups.flatMap(unsettled);
  return groups.flatMap((group) => {
    const best = bestOf(group);
    return hasConflict(group) ? [] : unsettled(group).filter((place) => place !== best);
  });
}

export const droppingSpares = (view) => dropping(spareRows(view));
