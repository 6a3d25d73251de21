// The audit's opinion of a row, in words.

import { labelAt, rows } from "page/audit.js";
import { percent } from "page/dom.js";

const VERDICTS = {
  wrong: "wrong, and safe to correct",
  disputed: "disputed: the model disagrees, but may be the one at fault",
  right: "right",
  verified: "verified by a person",
  unjudged: "unjudged: the model knows too little",
  unlabelled: "unlabelled",
  test: "a test row, which stays as it is",
};

export const shownLabel = (place) => labelAt(place) || "no label";
export const shortVerdict = (place) => (rows.verdict[place] === "right" ? "" : rows.verdict[place]);
export const longVerdict = (place) => VERDICTS[rows.verdict[place]];

/** That the label is wrong or, for an unlabelled row, that the suggestion is right. */
export function chance(place) {
  const probability = rows.probability[place];
  if (probability === null) return "";
  if (rows.verdict[place] === "verified") return percent(probability);
  return probability > 0.99 ? ">99%" : probability < 0.01 ? "<1%" : percent(probability);
}

export const chanceTitle = (place) =>
  rows.verdict[place] === "unlabelled" ? "Confidence" : "Chance wrong";
