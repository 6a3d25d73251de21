// Where the reviewer is: the view, the rows that passed its filters, and the current one.

import { isTest } from "page/audit.js";
import { decisionAt } from "page/decisions.js";

const PAGE_SIZE = 60;

export class Walk {
  cursor = 0;
  #pageStarts = [0];
  // The decision that the current row had when the reviewer picked it.
  #pickedWith;

  /** Deciding a row does not hide it: `passes` is asked only here. */
  constructor(view, passes, checksBulk) {
    this.view = view;
    this.checksBulk = checksBulk;
    this.shown = [];
    this.groupAt = [];
    for (const group of view.groups ?? []) {
      const members = group.filter(passes);
      members.forEach((place, rank) => {
        // A group starts a new page rather than be split.
        const room = PAGE_SIZE - (this.shown.length - this.#pageStarts.at(-1));
        if (room < PAGE_SIZE && room < (rank ? 1 : members.length))
          this.#pageStarts.push(this.shown.length);
        this.shown.push(place);
        this.groupAt.push(group);
      });
    }
    this.cursor = Math.max(0, this.#nextOpen(0));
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
    return this.isOpen(this.place) || this.#pickedWith === decisionAt(this.place);
  }

  isOpen(place) {
    const decision = decisionAt(place);
    return !isTest(place) && !(this.checksBulk ? decision?.byPerson : decision);
  }

  /** In a blind view, a suggestion that was accepted in bulk would give the model's opinion away. */
  shownDecision(place) {
    return this.view.isBlind && this.isOpen(place) ? undefined : decisionAt(place);
  }

  pick(index) {
    this.cursor = Math.max(0, Math.min(index, this.shown.length - 1));
    this.#pickedWith = decisionAt(this.place);
  }

  turnPage(direction) {
    const [start, end] = this.page;
    this.pick(direction > 0 ? end : this.#pageStarts.findLast((earlier) => earlier < start));
  }

  /** Goes on to the next undecided row, or stays if there is none. A spot check skips no row. */
  advance() {
    let next = this.#nextOpen(this.cursor);
    if (next < 0 && this.view.isBlind) next = this.#nextOpen(0);
    if (next >= 0) this.cursor = next;
    this.#pickedWith = undefined;
  }

  #nextOpen(from) {
    return this.shown.findIndex((place, index) => index >= from && this.isOpen(place));
  }
}
