// Reads the lines of a decisions file by the rules of `--apply`, in decisions/reading.py.

import {
  audit,
  classNames,
  editor,
  hasClasses,
  isThisAudit,
  labelAt,
  places,
  rows,
} from "page/audit.js";
import { DROP, decisionOn } from "page/decision.js";
import { FAULTS } from "page/faults.js";
import { carriedPlace, placeOfContent, placesOfId } from "page/matching.js";
import { demand } from "page/sheet.js";
import { Names, loose, unescapeCell } from "page/spelling.js";
import { valueIn } from "page/values.js";

const ROW = /^(\d{1,15}|\d{1,3}(?:[,.' ’]\d{3}){1,4})(?:[.,]00?)?$/;
const YES = ["true", "yes", "1"];
const LEFT_BEHIND = Symbol("a decision of another audit that fits no row");

const downloaded = new Map(audit.classes.map(({ cell, label }) => [cell, label]));

/**
 * The decisions by row, how many were left behind, and by row the faults despite which it stays.
 * Throws an error at the first line that is wrong.
 */
export function decisionsIn(typedLines) {
  const lines = typedLines.map(tidied);
  demand(
    editor.kind !== "toggles" || !lines.some((line) => line.tag),
    "It decides single tags. Give it to sgn audit, as --decisions or --apply.",
  );
  const reader = new LineReader(lines);
  const decided = new Map();
  let leftBehind = 0;
  lines.forEach((line, number) => {
    try {
      const decision = reader.read(line);
      if (decision === LEFT_BEHIND) leftBehind += 1;
      else if (decision) decided.set(decision.row, merged(decided.get(decision.row), decision));
    } catch (error) {
      throw new Error(`Entry ${number + 1} below the header: ${error.message}`);
    }
  });
  const sharesContent = lines.some((line) => placeOfContent(line.content) !== undefined);
  demand(
    leftBehind <= decided.size || (decided.size && sharesContent),
    "It belongs to another audit.",
  );
  const staying = new Map(lines.map(staysIn).filter(Boolean));
  demand(decided.size || staying.size, "It holds no decision.");
  return { decided, leftBehind, staying };
}

function staysIn(line) {
  const faults = FAULTS.filter((fault) => line.staysDespite?.toLowerCase().includes(fault));
  if (!faults.length) return undefined;
  const isOwn = !line.audit || isThisAudit(line.audit);
  const row = isOwn ? rowNumber(line.row ?? "") : rows.row[placeOfContent(line.content)];
  return places.has(row) ? [row, faults] : undefined;
}

function tidied(line) {
  const cells = Object.entries(line).map(([role, cell]) => {
    if (["decision", "audit", "origin", "content", "newClass"].includes(role))
      return [role, cell.normalize("NFKC").trim().toLowerCase()];
    // Two classes can differ in a trailing space alone.
    return [role, downloaded.has(cell) ? cell : cell.trim()];
  });
  return Object.fromEntries(cells);
}

function merged(earlier, later) {
  if (!earlier) return later;
  if (earlier.byPerson !== later.byPerson) return earlier.byPerson ? earlier : later;
  demand(earlier.label === later.label, `row ${later.row} already has a different decision.`);
  return earlier;
}

function rowNumber(cell) {
  const match = ROW.exec(cell.normalize("NFKC"));
  return match ? Number(match[1].replace(/\D/g, "")) : undefined;
}

function isByPerson(line) {
  demand(
    ["", "person", "bulk"].includes(line.origin ?? ""),
    `the origin '${line.origin}' is not person or bulk.`,
  );
  const renamesSuggestions =
    "flagged" in line && "newLabel" in line && !("suggestedLabel" in line || "decision" in line);
  return line.origin ? line.origin === "person" : !renamesSuggestions;
}

class LineReader {
  #names = [...classNames];
  #classes;
  #claimed;

  constructor(lines) {
    this.#claimed = new Set(lines.map((line) => line.content).filter(Boolean));
    const known = new Set(classNames.map(loose));
    for (const { newClass, newLabel } of hasClasses ? lines : []) {
      if (!YES.includes(newClass) || !newLabel || known.has(loose(newLabel))) continue;
      known.add(loose(newLabel));
      this.#names.push(unescapeCell(newLabel));
    }
    this.#classes = new Names(this.#names);
  }

  /** Undefined for a line that is undecided. */
  read(line) {
    let { decision: action = "", label: old = "", newLabel: next = "" } = line;
    demand(
      ["", "keep", "relabel", "drop"].includes(action),
      `the decision '${action}' is not keep, relabel or drop.`,
    );
    // With no column for new labels, the user has corrected `label` itself.
    const isEdited = !("newLabel" in line) && ["", "relabel"].includes(action);
    if (isEdited) [old, next] = ["", old];
    if (!action && !next && !this.#alike(old).length) return undefined;
    if (line.audit && !isThisAudit(line.audit)) return this.#carried(line, action, old, next);

    const row = this.#row(line);
    demand(action || !isEdited || places.has(row), `only --apply knows the label of row ${row}.`);
    const named = this.#alike(old);
    const given = places.has(row) ? labelAt(places.get(row)) : (this.#find(old)[0] ?? "");
    demand(
      !old || named.includes(given) || (line.audit && !named.length),
      `row ${row} is labelled '${given}' in the audit, not '${old}'. A corrected label belongs in the column 'new_label'.`,
    );
    const isUnchanged = this.#alike(next).includes(given);
    if (!action && (!next || (isEdited && isUnchanged))) return undefined;
    let label = DROP;
    if (action === "keep") {
      demand(!next || isUnchanged, `row ${row} is to be kept, but has the new label '${next}'.`);
      if (!given) return undefined;
      label = given;
    } else if (action !== "drop") {
      label = next && this.#class(next);
      demand(
        label && !(action && isEdited && label === given),
        `row ${row} is to be relabelled, but has no 'new_label'.`,
      );
    }
    return { ...decisionOn(row, label, isByPerson(line)), was: given };
  }

  #carried(line, action, old, next) {
    if (!action && !next) return undefined;
    const columns = [line.labelColumn, audit.labelColumn];
    demand(
      !columns.every(Boolean) || loose(columns[0]) === loose(columns[1]),
      `it decides the column '${columns[0]}', but this audit is of '${columns[1]}'.`,
    );
    const [was, chosen] = [old, action === "keep" ? old : next].map((cell) => this.#find(cell));
    if (action !== "drop" && chosen.length !== 1) return LEFT_BEHIND;
    const label = action === "drop" ? DROP : chosen[0];
    const byPerson = isByPerson(line);
    const earlier = { ...line, row: rowNumber(line.row ?? ""), was: was[0] ?? old, label };
    const place = carriedPlace(earlier, this.#claimed);
    return place === undefined ? LEFT_BEHIND : decisionOn(rows.row[place], label, byPerson);
  }

  #row({ row: cell, id, audit: named }) {
    if (!cell) {
      demand(id, "it has neither a row nor an id.");
      demand(
        !audit.hasOtherIds,
        `'${id}' could be the table's own id, or a row number. Name the column 'row'.`,
      );
      const found = placesOfId(id);
      demand(found.length, `no audited row has the id '${id}'.`);
      demand(found.length === 1, `several rows have the id '${id}'. Add a 'row' column.`);
      return rows.row[found[0]];
    }
    const row = rowNumber(cell);
    const isAudited = audit.rowSpans.some(([first, last]) => first <= row && row <= last);
    demand(isAudited, `the audit has no row '${cell}'. Rows are numbered as in labels.csv.`);
    const own = rows.id[places.get(row)];
    if (id && own !== undefined && loose(id) !== loose(own)) {
      demand(
        named && !placesOfId(id, true).length,
        `row ${row} has the id '${own}' in the audit, not '${id}'.`,
      );
    }
    return row;
  }

  #alike(cell) {
    const alike = this.#classes.alike(valueIn(unescapeCell(cell)) ?? cell);
    return alike.map((position) => this.#names[position]);
  }

  #find(cell) {
    if (downloaded.has(cell)) return [downloaded.get(cell)];
    const value = valueIn(unescapeCell(cell));
    if (value !== undefined) return [value];
    return this.#classes.find(cell).map((position) => this.#names[position]);
  }

  #class(cell) {
    const found = this.#find(cell);
    demand(found.length || hasClasses, `'${cell}' is no number, or holds an unknown tag.`);
    demand(
      found.length,
      `'${cell}' is not one of the classes. To add it, write true in a column 'new_class'.`,
    );
    demand(
      found.length === 1,
      `'${cell}' could mean any of ${found.map((name) => `'${name}'`).join(", ")}.`,
    );
    return found[0];
  }
}
