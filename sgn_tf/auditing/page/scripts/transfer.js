// Downloads the decisions, and loads a file of them.

import { audit } from "page/audit.js";
import { settle } from "page/conflicts.js";
import { byRow, change, refresh } from "page/decisions.js";
import { element, several } from "page/dom.js";
import { isAllStored } from "page/journal.js";
import { command, say, warn } from "page/notices.js";
import { decisionsIn } from "page/reading.js";
import { linesIn } from "page/sheet.js";
import { decisionsToCsv } from "page/writing.js";

let downloaded = decisionsToCsv([]);

export function download(isSpotCheck) {
  downloaded = decisionsToCsv(byRow.values());
  const href = URL.createObjectURL(new Blob([downloaded], { type: "text/csv" }));
  Object.assign(element("a"), { href, download: "decisions.csv" }).click();
  if (!audit.commands) return;
  const [purpose, line] = isSpotCheck
    ? ["measure the noise rate", audit.commands.again]
    : ["write a corrected copy", audit.commands.apply];
  say(
    `To ${purpose}, run this in the folder that you saved to. If the browser renamed the file, give that name.`,
    command(line),
  );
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
  const changes = [...pairs.filter(isNews).map((pair) => pair[1]), ...taken];
  if (changes.length) change(changes);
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
  if (!isAllStored() && downloaded !== decisionsToCsv(byRow.values())) event.preventDefault();
});
