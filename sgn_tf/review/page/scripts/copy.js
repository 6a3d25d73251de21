// Has the server write the corrected copy, and says what it holds.

import { store } from "page/decisions.js";
import { byId, element, several } from "page/dom.js";
import { isUnsettled } from "page/faults.js";
import { say, warn } from "page/notices.js";
import { views } from "page/views.js";

function unsettled() {
  return [...views.values()].flatMap(({ fault, groups, title }) => {
    const left = fault && groups.flat().filter((place) => isUnsettled(fault, place)).length;
    return left ? [`${several(left, "row")} under ${title}`] : [];
  });
}

export async function writeCopy() {
  say("Writing the corrected copy…");
  let answer;
  try {
    answer = await store.ask("copy", {}, 0);
  } catch (error) {
    warn(`No copy was written. ${error.message}`);
    return;
  }
  say();
  const left = unsettled().join(", ");
  const [words, command] = answer.nextStep.split(/: (?=sgn )/);
  byId("copy-title").textContent = `Wrote ${answer.output}`;
  byId("copy-text").replaceChildren(
    element("p", "", answer.counts),
    ...answer.warnings.map((warning) => element("p", "given", warning)),
    left ? element("p", "given", `Undecided, and so still in the copy: ${left}.`) : "",
    element("p", "", ...(command ? [`${words}:`, element("code", "", command)] : [words])),
  );
  byId("copy").showModal();
}
