// Finds names that a spreadsheet or a typist has respelled, as spelling.py does.

const FORMULA = /^'*(?![+-]?\d+(\.\d+)?([eE][+-]?\d+)?$)[=+\-@\t\r]/;
const NUMBER = /^([+-]?)(\d{1,300})(?:[.,](\d{1,300}))?(?:[eE]([+-]?\d{1,3}))?$/;
const ONE_OR_A_THOUSAND = /^[+-]?[1-9]\d{0,2}[.,]000$/;

export const escapeCell = (text) => (FORMULA.test(text) ? `'${text}` : text);
export const unescapeCell = (cell) =>
  cell[0] === "'" && FORMULA.test(cell) ? cell.slice(1) : cell;

const caseless = (text) => text.toUpperCase().toLowerCase();

/** What a search compares: no case, no accents or vowel marks, and no Arabic stretching. */
export const searchable = (text) =>
  caseless(text)
    .normalize("NFKD")
    .replace(/[\p{Mn}\u0640]/gu, "")
    .replaceAll("ς", "σ")
    .replace(/\s+/g, " ");

/** A test of whether a searchable text holds every typed word, in any order. */
export function hasWords(typed) {
  const words = searchable(typed).split(" ");
  return (text) => words.every((word) => text.includes(word));
}

export const columnKey = (name) => caseless(name.normalize("NFKC").replace(/[\s_\u200b]/g, ""));

/** What is left of a cell after it has been respelled. */
export function loose(cell) {
  const text = cell.normalize("NFKC").trim().replace(/\s+/g, " ").replace(/^'+/, "");
  const number = !ONE_OR_A_THOUSAND.test(text) && NUMBER.exec(text);
  if (!number) return `text ${caseless(text).replaceAll("\\", "/")}`;
  // Long ids have more digits than a JavaScript number.
  const [, sign, whole, fraction = "", exponent = 0] = number;
  const digits = (whole + fraction).replace(/0+$/, "");
  const power = Number(exponent) + whole.length - digits.length;
  return digits ? `${sign === "-" ? "-" : ""}${BigInt(digits)}e${power}` : "0";
}

export class Names {
  #names;
  #byKey = new Map();

  constructor(names) {
    this.#names = names;
    names.forEach((name, position) => {
      const key = loose(name);
      if (!this.#byKey.has(key)) this.#byKey.set(key, []);
      this.#byKey.get(key).push(position);
    });
  }

  alike(cell) {
    return this.#byKey.get(loose(cell)) ?? [];
  }

  /** The positions of `cell`: as it is spelled if possible, and loosely otherwise. */
  find(cell) {
    const alike = this.alike(cell);
    for (const spelling of [unescapeCell(cell), cell.replace(/^'/, "")]) {
      const exact = alike.filter((position) => this.#names[position] === spelling);
      if (exact.length) return exact;
    }
    return alike;
  }
}
