// Downloads the decisions, and loads a file of them.

import { audit } from "page/audit.js";
import { settle } from "page/conflicts.js";
import { decisionOn } from "page/decision.js";
import { byRow, change, entries, refresh, store } from "page/decisions.js";
import { element, several } from "page/dom.js";
import { command, say, warn } from "page/notices.js";
import { decisionsIn } from "page/reading.js";
import { linesIn } from "page/sheet.js";
import { decisionsToCsv } from "page/writing.js";

let downloaded = decisionsToCsv([]);

export function download(isSpotCheck) {
  downloaded = decisionsToCsv(entries.values());
  const href = URL.createObjectURL(new Blob([downloaded], { type: "text/csv" }));
  Object.assign(element("a"), { href, download: "decisions.csv" }).click();
  if (!audit.commands || audit.isServed) return;
  const [purpose, line] = isSpotCheck
    ? ["measure the noise rate", audit.commands.again]
    : ["write a corrected copy", audit.commands.apply];
  say(
    `To ${purpose}, run this in the folder that you saved to. If the browser renamed the file, give that name.`,
    command(line),
  );
}

/** `news`, and the rows that the file lets stay, on top of those that the reviewer does. */
function withStays(news, staying) {
  const changed = new Map(news.map((decision) => [decision.row, decision]));
  return [...new Set([...changed.keys(), ...staying.keys()])].flatMap((row) => {
    const mine = entries.get(row) ?? decisionOn(row);
    const stays = [...new Set([...mine.stays, ...(staying.get(row) ?? [])])];
    const isSame = !changed.has(row) && stays.length === mine.stays.length;
    return isSame ? [] : [{ ...(changed.get(row) ?? mine), stays }];
  });
}

export async function load(file) {
  let found;
  try {
    found = decisionsIn(await linesIn(file));
  } catch (error) {
    warn(`Nothing was loaded from ${file.name}. ${error.message}`);
    return;
  }
  refresh();
  const pairs = [...found.decided.values()].map((theirs) => [byRow.get(theirs.row), theirs]);
  const conflicts = pairs.filter(([mine, theirs]) => mine && mine.label !== theirs.label);
  const taken = conflicts.length ? await settle(conflicts, file.name) : [];
  if (!taken) {
    say(`Nothing was loaded from ${file.name}.`);
    return;
  }
  refresh();
  const isNews = ([, theirs]) => {
    const mine = byRow.get(theirs.row);
    return !mine || (mine.label === theirs.label && theirs.byPerson && !mine.byPerson);
  };
  const news = [...pairs.filter(isNews).map((pair) => pair[1]), ...taken];
  const changes = withStays(news, found.staying);
  if (changes.length) await change(changes);
  const stayed = conflicts.length - taken.length;
  const sentences = [
    `Loaded ${several(found.decided.size - stayed, "decision")} from ${file.name}.`,
    stayed && `Yours stayed on ${several(stayed, "row")}.`,
    found.leftBehind &&
      `Left out, as the row is gone or its label has changed: ${found.leftBehind}.`,
    changes.length ? "Undo takes them back." : "Nothing changed.",
  ];
  say(sentences.filter(Boolean).join(" "));
}

addEventListener("beforeunload", (event) => {
  if (!store.isAllStored() && downloaded !== decisionsToCsv(entries.values()))
    event.preventDefault();
});
