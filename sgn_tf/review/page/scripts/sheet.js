// Finds the table in a CSV file of decisions, whatever program saved it.

import { columnKey } from "page/spelling.js";

const SEPARATORS = ",;\t|";
const OTHER_FORMATS = /\.(xls[xm]?|ods|json|jsonl|ndjson|parquet|pq|gz|zip)$/i;
const COLUMNS = {
  row: ["row"],
  id: ["id", "path"],
  label: ["label"],
  decision: ["decision", "action"],
  newLabel: ["new_label", "corrected_label"],
  audit: ["audit"],
  origin: ["origin"],
  content: ["content"],
  newClass: ["new_class"],
  flagged: ["flagged", "score"],
  suggestedLabel: ["suggested_label"],
  labelColumn: ["label_column"],
  staysDespite: ["stays_despite"],
  tag: ["tag"],
};

export function demand(condition, cause) {
  if (!condition) throw new Error(cause);
}

/** The lines below the header, as objects with those keys of COLUMNS that the file has. */
export async function linesIn(file) {
  demand(!OTHER_FORMATS.test(file.name), "The page loads only CSV. Save it as that.");
  for (const reading of textReadings(decoded(new Uint8Array(await file.arrayBuffer())))) {
    const lines = reading.filter((cells) => cells.some(isFilled) && !cells[0].startsWith("```"));
    const start = lines.findIndex(isHeader);
    if (start < 0) continue;
    demand(!reading.hasOpenQuote, "A quote in it is never closed.");
    return below(lines[start], lines.slice(start + 1));
  }
  throw new Error("It needs a 'row' or 'id' column, and a 'decision' or 'new_label' column.");
}

const isFilled = (cell) => cell.trim() !== "";

function isHeader(cells) {
  const keys = cells.map(columnKey);
  const has = (role) => COLUMNS[role].some((name) => keys.includes(columnKey(name)));
  return ["row", "id"].some(has) && ["decision", "newLabel", "label"].some(has);
}

function below(header, lines) {
  const columns = Object.entries(COLUMNS)
    .map(([role, names]) => [
      role,
      names.map((name) => columnOf(header, name)).find((at) => at >= 0),
    ])
    .filter(([, at]) => at !== undefined);
  const isRule = (cells, number) => number === 0 && /^[\s:]*---[-\s:]*$/.test(cells.join(""));
  // Files that were joined end to end repeat their header.
  const body = lines.filter(
    (cells, number) => !isRule(cells, number) && `${cells}` !== `${header}`,
  );
  return body.map((cells, number) => {
    demand(
      !cells.slice(header.length).some(isFilled),
      `Entry ${number + 1} has more cells than the header.`,
    );
    return Object.fromEntries(columns.map(([role, at]) => [role, cells[at] ?? ""]));
  });
}

function columnOf(header, name) {
  const names = header.map((cell) => cell.trim());
  if (names.includes(name)) return names.indexOf(name);
  const matches = new Set(names.filter((cell) => columnKey(cell) === columnKey(name)));
  demand(matches.size < 2, `Several columns could be '${name}'. Rename all but one.`);
  return names.indexOf([...matches][0]);
}

function decoded(bytes) {
  const marked = { "255,254": "utf-16le", "254,255": "utf-16be" }[bytes.subarray(0, 2)];
  try {
    return new TextDecoder(marked ?? "utf-8", { fatal: true }).decode(bytes);
  } catch {
    return new TextDecoder("windows-1252").decode(bytes);
  }
}

function* textReadings(text) {
  for (const separator of SEPARATORS) {
    const cell = new RegExp(
      ` *(?:"([^"]*(?:""[^"]*)*)("?))?([^${separator}\\r\\n]*)(\\r\\n|[^]|$)`,
      "gy",
    );
    const lines = [[]];
    for (const [, quoted = "", closing, plain, end] of text.matchAll(cell)) {
      lines.at(-1).push(quoted.replaceAll('""', '"') + plain);
      lines.hasOpenQuote ||= closing === "";
      if (end !== separator) lines.push([]);
    }
    yield lines;
  }
}
