// Decisions: in memory, in the browser's storage, and as CSV.
// A decision is "keep", "drop" or the position of the new class. Rows are numbered as in labels.csv.

const KEEP = "keep";
const DROP = "drop";

class Decisions {
  #key;
  #onStored;
  #history = [];
  #isStored = true;
  byRow = new Map();

  /** `onStored` is told whether the browser's storage works. */
  constructor(auditId, onStored) {
    this.#key = `sgn_tf.review.v1.${auditId}`;
    this.#onStored = onStored;
    this.refresh();
    this.#store();
  }

  get canUndo() {
    return this.#history.length > 0;
  }

  /** Takes up what another tab has decided, unless this one holds decisions it could not store. */
  refresh() {
    if (!this.#isStored) return;
    try {
      this.byRow = new Map(JSON.parse(localStorage.getItem(this.#key)));
    } catch {
      // Storing reports the failure.
    }
  }

  /** Makes `changes`, a map in which undefined clears a row, one step to undo. */
  change(changes) {
    this.refresh();
    this.#history.push(new Map([...changes.keys()].map((row) => [row, this.byRow.get(row)])));
    this.#apply(changes);
  }

  /** Returns the first row that it restored. */
  undo() {
    this.refresh();
    const earlier = this.#history.pop();
    this.#apply(earlier);
    return earlier.keys().next().value;
  }

  #apply(changes) {
    for (const [row, decision] of changes) {
      if (decision === undefined) this.byRow.delete(row);
      else this.byRow.set(row, decision);
    }
    this.#store();
  }

  #store() {
    try {
      localStorage.setItem(this.#key, JSON.stringify([...this.byRow]));
      this.#isStored = true;
    } catch {
      this.#isStored = false;
    }
    this.#onStored(this.#isStored);
  }
}

const kindOf = (decision) => (typeof decision === "number" ? "relabel" : decision);

// The same rule as in _util/files.py.
const FORMULA = /^'*(?![+-]?\d+(\.\d+)?([eE][+-]?\d+)?$)[=+\-@\t\r]/;

/** `places` maps a row to its place on the page. A row that the page omits has no id or label. */
function decisionsToCsv(byRow, audit, places) {
  const quoted = (cell) => (/[",;|\t\r\n]/.test(cell) ? `"${cell.replaceAll('"', '""')}"` : cell);
  const lines = [...byRow].sort(([a], [b]) => a - b).map(([row, decision]) => {
    const id = audit.rows.id[places.get(row)] ?? "";
    const label = audit.classes[audit.rows.label[places.get(row)]]?.cell ?? "";
    const newLabel = kindOf(decision) === "relabel" ? audit.classes[decision].cell : "";
    const cells = [row, FORMULA.test(id) ? `'${id}` : id, label, kindOf(decision), newLabel, audit.id];
    return cells.map(String).map(quoted).join(",");
  });
  // Excel needs the byte-order mark to read UTF-8.
  return `\ufeff${["row,id,label,decision,new_label,audit", ...lines].join("\r\n")}\r\n`;
}

/** All the decisions in a downloaded file, or an error that names the first fault. */
function decisionsFromCsv(text, audit, places) {
  const lines = tableIn(text);
  if (lines.some((line) => line.audit && line.audit.toLowerCase() !== audit.id)) {
    throw new Error("It belongs to another audit.");
  }
  const classes = new Map(audit.classes.map((item, place) => [loosely(item.label), place]));
  audit.classes.forEach((item, place) => classes.set(item.label, place));
  audit.classes.forEach((item, place) => classes.set(item.cell, place));
  const changes = new Map();
  for (const line of lines) {
    const kind = line.decision?.toLowerCase() || (line.newlabel ? "relabel" : "");
    if (!kind) continue;
    const row = /^\d+([.,]00?)?$/.test(line.row) ? parseInt(line.row) : NaN;
    const mayBeOmitted = line.audit && row >= 0 && places.size < audit.total;
    if (!places.has(row) && !mayBeOmitted) throw new Error(`This page has no row "${line.row}".`);
    const id = audit.rows.id[places.get(row)];
    if (!line.audit && line.id && loosely(line.id) !== loosely(id)) {
      throw new Error(`Row ${row} has the id "${id}" here, not "${line.id}".`);
    }
    if (![KEEP, DROP, "relabel"].includes(kind)) {
      throw new Error(`Row ${row}: "${kind}" is not keep, relabel or drop.`);
    }
    const label = line.newlabel ?? "";
    const decision = kind === "relabel" ? (classes.get(label) ?? classes.get(loosely(label))) : kind;
    if (decision === undefined) throw new Error(`Row ${row}: "${label}" is not a class.`);
    changes.set(row, decision);
  }
  if (!changes.size) throw new Error("It holds no decision.");
  return changes;
}

/** What is left of a cell after a spreadsheet has respelled it. */
function loosely(cell) {
  const text = cell.normalize("NFKC").trim().replace(/^'+/, "").toLowerCase();
  const mayBeThousands = /^[+-]?[1-9]\d{0,2}[.,]000$/.test(text);
  return /^[+-]?\d+([.,]\d+)?$/.test(text) && !mayBeThousands ? Number(text.replace(",", ".")) : text;
}

/** The lines below the header as objects, whose keys have no capitals, spaces or underscores. */
function tableIn(text) {
  for (const separator of ",;\t") {
    const lines = parseCsv(text, separator);
    const keys = (cells) => cells.map((cell) => cell.toLowerCase().replace(/[\s_]/g, ""));
    const start = lines.findIndex((cells) => cells.length > 1 && keys(cells).includes("row"));
    if (start < 0) continue;
    const header = keys(lines[start]);
    return lines
      .slice(start + 1)
      .map((cells) => Object.fromEntries(header.map((key, place) => [key, cells[place] ?? ""])));
  }
  throw new Error('It has no "row" column.');
}

function parseCsv(text, separator) {
  const cell = new RegExp(`(?: *"([^"]*(?:""[^"]*)*)"|([^${separator}\\r\\n]*))(${separator}|\\r\\n?|\\n|$)`, "gy");
  const lines = [[]];
  for (const [, quoted, plain, end] of text.matchAll(cell)) {
    lines.at(-1).push((quoted?.replaceAll('""', '"') ?? plain).trim());
    if (end !== separator) lines.push([]);
  }
  return lines;
}
