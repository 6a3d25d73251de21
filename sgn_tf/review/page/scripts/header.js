// Draws what is said of the audit as a whole: its figures, warnings, tabs and progress.

import { audit, isTest, rows, showsPictures } from "page/audit.js";
import { kindOf } from "page/decision.js";
import { byRow, decisionAt, entries, leftBehind, store } from "page/decisions.js";
import { button, byId, counted, element, percent, several } from "page/dom.js";
import { isUnsettled } from "page/faults.js";
import { whatIsLeft } from "page/progress.js";
import { views } from "page/views.js";

const SUSPECT = ["wrong", "disputed"];

function figures() {
  const { flagged, disputed, total, noiseRate, noiseRange, accuracy, majorityShare, isMeasured } =
    audit.summary;
  const { expectedNext = null } = audit.summary;
  const noise =
    noiseRange?.map((share) => percent(share, 1)).join(" to ") ??
    (noiseRate === null ? "" : percent(noiseRate, 1));
  const parts = [
    `${counted(flagged)} wrong and ${counted(disputed)} disputed of ${several(total, "label")}`,
    noise && `noise rate ${noise}, ${isMeasured ? "by the spot check" : "not yet measured"}`,
    expectedNext !== null && `${Math.round(expectedNext)} expected in the first 100 suspects`,
    accuracy !== null &&
      `held-out accuracy ${percent(accuracy)} (largest class ${percent(majorityShare)})`,
  ];
  return parts.filter(Boolean).join(" · ");
}

function omissions() {
  const listed = audit.lists.labels.length;
  const { total } = audit.summary;
  const notes = [
    listed < total &&
      `This page lists the ${counted(listed)} most suspect of ${counted(total)} rows; labels.csv has all.`,
    audit.previewed < rows.row.length &&
      `To stay small, this file holds the ${showsPictures ? "pictures" : "values"} of the first ${counted(audit.previewed)} rows only.`,
    audit.previewed < rows.row.length &&
      audit.imageRoots.audited &&
      "Later ones show while the image files stay where they were.",
    audit.columnsLeftOut && `${counted(audit.columnsLeftOut)} more columns are not shown.`,
    leftBehind &&
      `Not carried over from an earlier audit, as the row is gone or its label has changed: ${several(leftBehind, "decision")}.`,
  ];
  return notes.filter(Boolean).join(" ");
}

/** `open` is called with a view's name. */
export function startHeader(open) {
  const { title, basis, warnings, isMeasured } = audit.summary;
  document.title = `Label review ${title}`;
  byId("source").textContent = title;
  byId("write").hidden = !audit.isServed;
  byId("download").classList.toggle("primary", !audit.isServed);
  Object.assign(byId("facts"), { textContent: figures(), title: `Judged by ${basis}` });
  if (views.has("spot-check") && !isMeasured && !audit.isServed) {
    byId("facts").append(
      " · ",
      button("link", () => open("spot-check"), "Start with the spot check"),
    );
  }
  byId("warnings").hidden = !warnings.length;
  byId("warning-count").textContent = `${several(warnings.length, "warning")} in the audit's report:`;
  byId("first-warning").textContent = warnings[0] ?? "";
  byId("warning-list").append(...warnings.map((warning) => element("li", "", warning)));
  for (const [name, view] of views) {
    const size = new Set(view.groups?.flat().filter((place) => !isTest(place))).size;
    const tab = button(
      "",
      () => open(name),
      view.title,
      element("span", "minor", size ? counted(size) : ""),
    );
    byId("tabs").append(Object.assign(tab, { id: `tab-${name}`, role: "tab" }));
  }
  Object.assign(byId("left-out"), { textContent: omissions(), hidden: !omissions() });
}

export const spotChecked = () =>
  audit.lists.spot_check.filter((place) => decisionAt(place)?.byPerson).length;

export function drawHeader(current) {
  const counts = { keep: 0, relabel: 0, drop: 0 };
  for (const decision of byRow.values()) counts[kindOf(decision)] += 1;
  const suspects = audit.lists.labels.filter((place) => SUSPECT.includes(rows.verdict[place]));
  byId("tally").textContent =
    `${counted(counts.keep)} kept · ${counted(counts.relabel)} relabelled · ${counted(counts.drop)} dropped`;
  const sample = audit.lists.spot_check.length;
  const [value, max, what] = current.isBlind
    ? [spotChecked(), sample, "rows of the spot check"]
    : [suspects.filter(decisionAt).length, suspects.length, "wrong or disputed rows"];
  Object.assign(byId("progress"), {
    max: max || 1,
    value,
    title: `${counted(value)} of ${counted(max)} ${what} decided`,
  });
  for (const [name, view] of views) {
    byId(`tab-${name}`).ariaSelected = view === current;
    if (!view.fault) continue;
    const left = view.groups.flat().filter((place) => isUnsettled(view.fault, place)).length;
    byId(`tab-${name}`).lastChild.textContent = left ? counted(left) : "done";
  }
  if (audit.isServed) byId("facts").textContent = whatIsLeft() ?? figures();
  if (sample) byId("tab-spot-check").lastChild.textContent = `${spotChecked()}/${sample}`;
  byId("download").disabled = !entries.size;
  byId("write").disabled = !byRow.size || !store.isReachable();
  byId("storage-warning").hidden = store.isAllStored();
  byId("connection-warning").hidden = store.isReachable();
}
