// The table of annotators.

import { audit } from "page/audit.js";
import { counted, element, percent, table, written } from "page/dom.js";

export function annotatorChart() {
  const lines = audit.annotators.map(([name, votes, accuracy]) =>
    element(
      "tr",
      "",
      written("td", "given", name),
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
