// The page's tabs. A view of rows has `groups` of places; any other view has a `chart`. A view
// with a `fault` asks whether a row stays, and not whether its label is right.

import { audit, hasClasses } from "page/audit.js";
import { annotatorChart } from "page/annotators.js";
import { confusionChart } from "page/confusions.js";
import { progressChart } from "page/progress.js";

const { lists } = audit;

const VIEWS = {
  labels: { title: "Labels", groups: [lists.labels], hasFilters: true },
  "spot-check": {
    title: "Spot check",
    groups: [lists.spot_check],
    isBlind: true,
    advice:
      "This random sample measures how many labels are wrong. The model's opinion is hidden, so " +
      "that it cannot sway you. Decide every row, and drop one only if " +
      (hasClasses ? "it belongs to no class." : "no label fits it."),
  },
  progress: {
    title: "Progress",
    chart: audit.isServed ? progressChart : undefined,
  },
  confusions: {
    title: "Confusions",
    chart: hasClasses ? confusionChart : undefined,
    advice:
      "The wrong rows that are still undecided. Each line is a given label, and each column a " +
      "suggested one. Click a number to see its rows.",
  },
  duplicates: {
    title: "Duplicates",
    groups: lists.duplicate,
    fault: "duplicate",
    isGrouped: true,
    advice:
      "The rows of a group are the same, or nearly so. Groups whose labels conflict come first: " +
      "choose the right row there, and press O.",
  },
  "test-leaks": {
    title: "Test leaks",
    groups: lists.test_leak,
    fault: "test_leak",
    isGrouped: true,
    advice:
      "These rows are also in the test data, which makes the model look better than it is. Drop them here.",
  },
  outliers: {
    title: "Outliers",
    groups: [lists.outlier],
    advice: `These rows are unlike the others${hasClasses ? ", and may belong to no class" : ""}.`,
  },
  blanks: {
    title: "Blanks",
    groups: [lists.blank],
    fault: "blank",
    advice: "These rows seem to hold nothing.",
  },
  unlabelled: {
    title: "Unlabelled",
    groups: [lists.unlabelled],
    hasFilters: true,
    advice:
      "These rows have no label. Take the suggestion, or " +
      (hasClasses ? "choose a class: a new name adds one." : "press C to give another."),
  },
  annotators: {
    title: "Annotators",
    chart: audit.annotators.length ? annotatorChart : undefined,
    advice:
      "Each annotator's accuracy is estimated from the other votes and the model. The least accurate come first.",
  },
};

/** Those that have something to show. */
export const views = new Map(
  Object.entries(VIEWS).filter(
    ([name, view]) => name === "labels" || view.chart || view.groups?.[0]?.length,
  ),
);
