// Where the reviewer is: the view, the rows that passed its filters, and the current one.

import { among, audit, isTest } from "page/audit.js";
import { decisionAt, entryAt } from "page/decisions.js";
import { isUnsettled } from "page/faults.js";

const PAGE_SIZE = 60;
const NOT_PICKED = Symbol();

const isMixedIn = among(audit.isServed ? audit.lists.spot_check : []);

/** Whether the row belongs to the spot check, and waits in the queue with its opinion hidden. */
export const isHidden = (place) => isMixedIn(place) && !decisionAt(place)?.byPerson;

export class Walk {
  cursor = 0;
  #passes;
  #pageStarts;
  // What was decided of the current row when the reviewer picked it.
  #pickedWith = NOT_PICKED;

  /** Deciding a row does not hide it: `passes` is never asked of a row at or before the cursor. */
  constructor(view, passes, checksBulk) {
    this.view = view;
    this.checksBulk = checksBulk;
    this.#passes = passes;
    this.#arrange((view.groups ?? []).map((group) => group.filter(passes)));
    this.cursor = Math.max(0, this.#nextOpen(0));
  }

  #arrange(groups) {
    [this.shown, this.groupAt, this.#pageStarts] = [[], [], [0]];
    for (const members of groups) {
      members.forEach((place, rank) => {
        // A group starts a new page rather than be split.
        const room = PAGE_SIZE - (this.shown.length - this.#pageStarts.at(-1));
        if (room < PAGE_SIZE && room < (rank ? 1 : members.length))
          this.#pageStarts.push(this.shown.length);
        this.shown.push(place);
        this.groupAt.push(members);
      });
    }
  }

  /** Takes up the view's new order for the rows after the current one. */
  reorder() {
    const [seen, open, done] = [this.shown.slice(0, this.cursor + 1), [], []];
    const [isSeen, wasShown] = [seen, this.shown].map(among);
    for (const place of this.view.groups[0]) {
      if (isSeen(place)) continue;
      if (!this.isOpen(place)) wasShown(place) && done.push(place);
      else if (this.#passes(place)) open.push(place);
    }
    this.#arrange([seen.concat(open, done)]);
  }

  get place() {
    return this.shown[this.cursor];
  }

  /** The first index on the cursor's page, and the first one past it. */
  get page() {
    const number = this.#pageStarts.findLastIndex((start) => start <= this.cursor);
    return [this.#pageStarts[number], this.#pageStarts[number + 1] ?? this.shown.length];
  }

  /** A decided row changes only if the reviewer went to it, and saw that decision. */
  get canDecide() {
    if (this.place === undefined || isTest(this.place)) return false;
    return this.isOpen(this.place) || this.#pickedWith === entryAt(this.place);
  }

  isBlind(place) {
    return Boolean(this.view.isBlind) || isHidden(place);
  }

  isOpen(place) {
    if (this.view.fault) return isUnsettled(this.view.fault, place);
    const decision = decisionAt(place);
    return !(this.checksBulk || this.isBlind(place) ? decision?.byPerson : decision);
  }

  /** A suggestion that was accepted in bulk would give the model's opinion of a blind row away. */
  shownDecision(place) {
    const decision = decisionAt(place);
    return this.isBlind(place) && decision?.label && !decision.byPerson ? undefined : decision;
  }

  pick(index) {
    this.cursor = Math.max(0, Math.min(index, this.shown.length - 1));
    this.#pickedWith = entryAt(this.place);
  }

  turnPage(direction) {
    const [start, end] = this.page;
    this.pick(direction > 0 ? end : this.#pageStarts.findLast((earlier) => earlier < start));
  }

  /** Goes on to the next undecided row, or stays if there is none. A check skips no row. */
  advance() {
    let next = this.#nextOpen(this.cursor);
    if (next < 0 && (this.view.isBlind || this.view.fault)) next = this.#nextOpen(0);
    if (next >= 0) this.cursor = next;
    this.#pickedWith = NOT_PICKED;
  }

  #nextOpen(from) {
    return this.shown.findIndex((place, index) => index >= from && this.isOpen(place));
  }
}
