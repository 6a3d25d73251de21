// Writes the decisions file.

import { audit } from "page/audit.js";
import { kindOf } from "page/decision.js";
import { escapeCell } from "page/spelling.js";

const HEADER =
  "row,id,label,decision,new_label,audit,origin,content,new_class,label_column,stays_despite";

const classCells = new Map(audit.classes.map(({ label, cell }) => [label, cell]));
const quoted = (cell) => (/^ |[",;|\t\r\n]/.test(cell) ? `"${cell.replaceAll('"', '""')}"` : cell);

function line(decision) {
  const { row, id, content, was, label, byPerson, stays } = decision;
  const isRelabelled = kindOf(decision) === "relabel";
  const cells = [
    String(row),
    escapeCell(id),
    classCells.get(was) ?? "",
    kindOf(decision),
    isRelabelled ? (classCells.get(label) ?? escapeCell(label)) : "",
    audit.id,
    byPerson ? "person" : "bulk",
    content,
    isRelabelled && !classCells.has(label) ? "true" : "",
    escapeCell(audit.labelColumn),
    stays.join(" "),
  ];
  return cells.map(quoted).join(",");
}

export function decisionsToCsv(decisions) {
  // In the order in which they were made, from which the yield of the last reviews follows.
  const lines = [...decisions].map(line);
  // Excel needs the byte-order mark to read UTF-8.
  return `\ufeff${[HEADER, ...lines].join("\r\n")}\r\n`;
}
