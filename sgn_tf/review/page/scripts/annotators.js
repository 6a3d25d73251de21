// The table of annotators.

import { audit } from "page/audit.js";
import { button, counted, element, percent, table, written } from "page/dom.js";
import { voters } from "page/votes.js";

/** `show` is called with the filters for an annotator's rows. */
export function annotatorChart(show) {
  const lines = audit.annotators.map(([name, votes, accuracy]) =>
    element(
      "tr",
      "",
      element(
        "td",
        "given",
        button("link", () => show({ voter: voters.indexOf(name) }), written("bdi", "", name)),
      ),
      element("td", "", counted(votes)),
      element(
        "td",
        "",
        Object.assign(element("progress"), { value: accuracy }),
        " ",
        percent(accuracy),
      ),
    ),
  );
  return table("annotators", ["Annotator", "Votes", "Accuracy"], element("tbody", "", ...lines));
}
