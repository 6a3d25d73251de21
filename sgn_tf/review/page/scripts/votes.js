// Who voted what on a row.

import { audit } from "page/audit.js";
import { element, written } from "page/dom.js";

export const voters = audit.votes.annotators;

/** Pairs of a position in `voters` and one in the voted labels. */
const castAt = (place) => audit.votes.cast[place] ?? [];

export const hasVoted = (voter, place) => castAt(place).some(([who]) => who === voter);
export const isSplit = (place) => castAt(place).some(([, what]) => what !== castAt(place)[0][1]);

/** Each voted label with the names of its voters, the most voted first. */
export function votesAt(place) {
  return [...Map.groupBy(castAt(place), ([, what]) => audit.votes.labels[what])]
    .map(([label, cast]) => [label, cast.map(([who]) => voters[who])])
    .sort((a, b) => b[1].length - a[1].length);
}

export const voteLines = (place) =>
  votesAt(place).map(([label, names]) =>
    element(
      "p",
      "",
      element("b", "", `${names.length} for `, written("bdi", "", label)),
      ": ",
      written("bdi", "", names.join(", ")),
    ),
  );
