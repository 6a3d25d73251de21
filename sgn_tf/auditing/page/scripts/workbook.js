// The cells of an xlsx workbook, which is a zip archive of XML files.

const END_OF_DIRECTORY = 0x06054b50;

/** For each visible sheet, its rows of text. */
export async function sheetsIn(bytes) {
  const files = unzip(bytes);
  const parsed = async (name) =>
    new DOMParser().parseFromString(await (files.get(name)?.() ?? "<none/>"), "text/xml");
  const texts = tagged(await parsed("xl/sharedStrings.xml"), "si").map(textOf);
  const links = tagged(await parsed("xl/_rels/workbook.xml.rels"), "Relationship");
  const sheets = [];
  for (const sheet of tagged(await parsed("xl/workbook.xml"), "sheet")) {
    if ((sheet.getAttribute("state") ?? "visible") !== "visible") continue;
    const link = links.find((item) => item.getAttribute("Id") === sheet.getAttribute("r:id"));
    const content = await parsed(link.getAttribute("Target").replace(/^(\/xl\/)?/, "xl/"));
    sheets.push(tagged(content, "row").map((row) => cellsOf(row, texts)));
  }
  return sheets;
}

const tagged = (parent, name) => [...parent.getElementsByTagNameNS("*", name)];

// An rPh element holds a reading aid, which is no part of the text.
const textOf = (parent) =>
  tagged(parent, "t")
    .map((part) => (part.parentNode.localName === "rPh" ? "" : part.textContent))
    .join("");

function cellsOf(row, texts) {
  const cells = [];
  for (const cell of tagged(row, "c")) {
    const letters = cell.getAttribute("r")?.match(/[A-Z]/g);
    const column = letters?.reduce((sum, letter) => 26 * sum + parseInt(letter, 36) - 9, 0);
    const value = tagged(cell, "v")[0]?.textContent ?? "";
    const typed = { s: texts[value], b: value === "1" ? "True" : "False", inlineStr: textOf(cell) };
    cells[column ? column - 1 : cells.length] = typed[cell.getAttribute("t")] ?? value;
  }
  return Array.from(cells, (cell) => cell ?? "");
}

/** Maps each name in the archive to a function that reads that file as text. */
function unzip(bytes) {
  const view = new DataView(bytes.buffer);
  const short = (at) => view.getUint16(at, true);
  const long = (at) => view.getUint32(at, true);
  let end = bytes.length - 22;
  while (long(end) !== END_OF_DIRECTORY) end -= 1;
  const files = new Map();
  for (let entry = long(end + 16), left = short(end + 10); left > 0; left -= 1) {
    const [isDeflated, size, header] = [short(entry + 10), long(entry + 20), long(entry + 42)];
    const start = header + 30 + short(header + 26) + short(header + 28);
    const name = new TextDecoder().decode(
      bytes.subarray(entry + 46, entry + 46 + short(entry + 28)),
    );
    files.set(name, () => {
      const stored = new Blob([bytes.subarray(start, start + size)]).stream();
      return new Response(
        isDeflated ? stored.pipeThrough(new DecompressionStream("deflate-raw")) : stored,
      ).text();
    });
    entry += 46 + short(entry + 28) + short(entry + 30) + short(entry + 32);
  }
  return files;
}
