// Says what the review has found and what is left, and where the errors gather.

import { audit, classNames } from "page/audit.js";
import { button, counted, element, several, table, written } from "page/dom.js";
import { lessons } from "page/lessons.js";
import { yieldPlot } from "page/plot.js";
import { voters } from "page/votes.js";

const BATCH = 100;

/** Each figure is a value, and the words that follow it. */
function figures() {
  const { reviewed, found, found_last_100: last, undecided, remaining } = lessons.summary;
  const { expected_next_100: expected, spot_checked: sampled } = lessons.summary;
  const next = several(Math.min(undecided, BATCH), "suspect");
  const sample = `${sampled} of ${audit.lists.spot_check.length} spot checks`;
  return [
    [counted(found), `wrong labels found in ${several(reviewed, "review")}`],
    last !== null && [counted(last), `in the last ${BATCH}`],
    undecided && expected !== null && [String(Math.round(expected)), `expected in the next ${next}`],
    remaining
      ? [`${counted(remaining.low)} to ${counted(remaining.high)}`, `left in all (95%, by ${sample})`]
      : ["No interval", "before the first spot check"],
  ].filter(Boolean);
}

/** In one line. Undefined until the server has answered. */
export const whatIsLeft = () =>
  lessons &&
  figures()
    .map((parts) => parts.join(" "))
    .join(" · ");

function gathering([column, { values, count }], show) {
  const filtersFor = {
    label: (value) => ({ given: classNames.indexOf(value) }),
    annotator: voters.length && ((value) => ({ voter: voters.indexOf(value) })),
  }[column];
  const lines = values.map(([value, rows, reviewed, found, expected]) => {
    const name = written("bdi", "", value);
    const share = (found + expected) / (rows || 1);
    return element(
      "tr",
      "",
      element("td", "given", filtersFor ? button("link", () => show(filtersFor(value)), name) : name),
      ...[rows, reviewed, found, Math.round(expected)].map((n) => element("td", "", counted(n))),
      element("td", "", Object.assign(element("progress"), { value: share }), ` ${Math.round(100 * share)}%`),
    );
  });
  const titles = [column, "Rows", "Reviewed", "Found", "Expected more", "Share wrong"];
  const made = table("gathering", titles, element("tbody", "", ...lines));
  if (values.length < count)
    made.createCaption().append(`The ${values.length} with the most, of ${counted(count)}`);
  return made;
}

/** `show` is called with the filters for a class's or an annotator's rows. */
export function progressChart(show) {
  if (!lessons) return element("p", "empty", "The server has not answered yet.");
  const tiles = figures().map(([value, words]) =>
    element("p", "figure", element("b", "", value), element("span", "minor", words)),
  );
  const advice =
    "Stop when the next suspects hold too few wrong labels to be worth your time. The forecast " +
    "is the model's. Only the spot check also counts the mistakes that the model cannot see.";
  return element(
    "div",
    "progress",
    element("div", "figures", ...tiles),
    yieldPlot(lessons.curve, lessons.forecast),
    element("p", "minor", advice),
    element("h2", "", "Where the errors gather"),
    element("div", "tables", ...lessons.gathering.map((one) => gathering(one, show))),
  );
}
