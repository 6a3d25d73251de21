// Filters, keys and buttons.

const PAGE_SIZE = 60;
const MOST_CHOICES = 100;

const places = new Map(rows.row.map((row, place) => [row, place]));
const decisions = new Decisions(audit.id, (isStored) => (byId("storage-warning").hidden = isStored));
const decisionAt = (place) => decisions.byRow.get(rows.row[place]);

// The places that passed the filters when they were set. Deciding a row does not hide it.
let shown = [];
let cursor = 0;
let isDownloaded = true;

function applyFilters() {
  const [show, given, suggested] = ["show", "given", "suggested"].map((id) => byId(id).value);
  const search = byId("search").value.trim().toLowerCase();
  const passes = {
    all: () => true,
    flagged: (place) => rows.flagged[place],
    undecided: (place) => decisionAt(place) === undefined,
    decided: (place) => decisionAt(place) !== undefined,
  }[show];
  shown = [...places.values()].filter(
    (place) =>
      passes(place) &&
      (given === "" || rows.label[place] === Number(given)) &&
      (suggested === "" || rows.suggested[place] === Number(suggested)) &&
      (search === "" || rows.id[place].toLowerCase().includes(search)),
  );
  moveTo(shown.findIndex((place) => decisionAt(place) === undefined));
}

function moveTo(index) {
  cursor = Math.max(0, Math.min(index, shown.length - 1));
  draw();
}

const pageStart = () => cursor - (cursor % PAGE_SIZE);

// Unchanged items are used again, so that their pictures do not flicker.
let drawn = new Map();

function draw() {
  const page = shown.slice(pageStart(), pageStart() + PAGE_SIZE);
  const keys = page.map((place) => `${place} ${decisionAt(place)}`);
  drawn = new Map(keys.map((key, at) => [key, drawn.get(key) ?? item(page[at], decisionAt(page[at]))]));
  const items = [...drawn.values()];
  items.forEach((made, at) => made.classList.toggle("current", at === cursor % PAGE_SIZE));
  const sideways = byId("rows").scrollLeft;
  byId("rows").replaceChildren(itemList(items));
  items[cursor % PAGE_SIZE]?.scrollIntoView({ block: "nearest" });
  byId("rows").scrollLeft = sideways;

  const place = shown[cursor];
  byId("verdict").replaceChildren(...(page.length ? verdict(place) : []));
  byId("detail").replaceChildren(...(page.length ? detail(place, decisionAt(place)) : []));
  byId("range").textContent = page.length
    ? `${counted(pageStart() + 1)}–${counted(pageStart() + page.length)} of ${counted(shown.length)}`
    : "";
  for (const id of ["keep", "relabel", "drop", "choose"]) byId(id).disabled = !page.length;
  byId("clear").disabled = decisionAt(place) === undefined;
  byId("undo").disabled = !decisions.canUndo;
  byId("previous").disabled = pageStart() === 0;
  byId("next").disabled = pageStart() + PAGE_SIZE >= shown.length;
  byId("download").disabled = !decisions.byRow.size;
  const open = openSuggestions().length;
  byId("accept").textContent = `Accept ${counted(open)} suggestion${open === 1 ? "" : "s"}`;
  byId("accept").disabled = !open;
  drawTally();
}

function drawTally() {
  const counts = { keep: 0, relabel: 0, drop: 0 };
  let flagged = 0;
  for (const [row, decision] of decisions.byRow) {
    counts[kindOf(decision)] += 1;
    flagged += rows.flagged[places.get(row)] ?? 0;
  }
  byId("tally").textContent =
    `${counted(counts.keep)} kept · ${counted(counts.relabel)} relabelled · ${counted(counts.drop)} dropped`;
  const title = `${counted(flagged)} of ${counted(audit.flagged)} flagged rows decided`;
  Object.assign(byId("progress"), { max: audit.flagged || 1, value: flagged, title });
}

function say(text, isWarning = false) {
  byId("message").textContent = text;
  byId("message").hidden = !text;
  byId("message").classList.toggle("warning", isWarning);
}

function decide(decision) {
  const place = shown[cursor];
  decisions.change(new Map([[rows.row[place], decision === rows.label[place] ? KEEP : decision]]));
  isDownloaded = false;
  say("");
  moveTo(decision === undefined ? cursor : cursor + 1);
}

const openSuggestions = () =>
  shown.filter((place) => rows.flagged[place] && hasSuggestion(place) && decisionAt(place) === undefined);

function acceptSuggestions() {
  const changes = new Map(openSuggestions().map((place) => [rows.row[place], rows.suggested[place]]));
  decisions.change(changes);
  isDownloaded = false;
  say(`Flagged rows relabelled as suggested: ${counted(changes.size)}. Undo takes them back.`);
  draw();
}

function undo() {
  const index = shown.indexOf(places.get(decisions.undo()));
  isDownloaded = false;
  say(index < 0 ? "Undid a decision on a row that the filters hide." : "");
  moveTo(index < 0 ? cursor : index);
}

function download() {
  const text = decisionsToCsv(decisions.byRow, audit, places);
  const link = element("a");
  link.href = URL.createObjectURL(new Blob([text], { type: "text/csv" }));
  link.download = "decisions.csv";
  link.click();
  isDownloaded = true;
  if (!audit.command) return;
  say("To write a corrected copy, run this with the path of the downloaded file:");
  byId("message").append(element("code", "", audit.command));
}

async function load() {
  const [file] = byId("file").files;
  if (!file) return;
  try {
    const changes = decisionsFromCsv(await file.text(), audit, places);
    decisions.change(changes);
    applyFilters();
    say(`Loaded ${counted(changes.size)} decisions from ${file.name}. Undo takes them back.`);
  } catch (error) {
    say(`Nothing was loaded from ${file.name}. ${error.message}`, true);
  }
  byId("file").value = "";
}

function openChooser() {
  byId("class-search").value = "";
  drawChoices();
  byId("chooser").showModal();
}

function drawChoices() {
  const typed = byId("class-search").value.trim();
  const search = typed.toLowerCase();
  const matches = [...classes.keys()].filter((at) => classes[at].label.toLowerCase().includes(search));
  const closeness = (at) => (classes[at].label === typed) + classes[at].label.toLowerCase().startsWith(search);
  const buttons = matches.sort((a, b) => closeness(b) - closeness(a)).slice(0, MOST_CHOICES).map((at, rank) => {
    const button = element("button", rank ? "" : "current", classes[at].label);
    button.onclick = () => {
      byId("chooser").close();
      byId("class-search").blur();
      decide(at);
    };
    return button;
  });
  const more = matches.length - buttons.length;
  const note = more ? `${counted(more)} more: keep typing.` : matches.length ? "" : "No such class.";
  byId("choices").replaceChildren(...buttons, element("p", "hint", note));
}

function onChooserKey(event) {
  const current = byId("choices").querySelector(".current");
  if (!current || !["Enter", "ArrowDown", "ArrowUp"].includes(event.key)) return;
  event.preventDefault();
  const neighbour = event.key === "ArrowUp" ? current.previousElementSibling : current.nextElementSibling;
  if (event.key === "Enter") {
    current.click();
  } else if (neighbour?.matches("button")) {
    current.classList.remove("current");
    neighbour.classList.add("current");
    neighbour.scrollIntoView({ block: "nearest" });
  }
}

function itemsPerLine() {
  const grid = byId("rows").querySelector(".grid");
  return grid ? getComputedStyle(grid).gridTemplateColumns.split(" ").length : 1;
}

const BUTTONS = {
  keep: () => decide(KEEP),
  relabel: () => (hasSuggestion(shown[cursor]) ? decide(rows.suggested[shown[cursor]]) : openChooser()),
  drop: () => decide(DROP),
  choose: openChooser,
  clear: () => decide(undefined),
  undo,
  accept: acceptSuggestions,
  previous: () => moveTo(pageStart() - PAGE_SIZE),
  next: () => moveTo(pageStart() + PAGE_SIZE),
  load: () => byId("file").click(),
  download,
};
const KEYS = {
  k: "keep", r: "relabel", d: "drop", c: "choose", x: "clear", u: "undo",
  pageup: "previous", pagedown: "next",
};

function onKey(event) {
  const key = event.key.toLowerCase();
  if (event.defaultPrevented || byId("chooser").open) return;
  if (event.target.matches("input, select")) {
    if (key === "escape" || (key === "enter" && event.target.matches("input"))) event.target.blur();
    return;
  }
  const hasModifier = event.ctrlKey || event.metaKey || event.altKey;
  const isUndo = key === "z" && (event.ctrlKey || event.metaKey) && !event.shiftKey;
  const button = isUndo ? "undo" : !hasModifier && KEYS[key];
  const line = itemsPerLine();
  const step = !hasModifier && { arrowleft: -1, arrowright: 1, arrowup: -line, arrowdown: line }[key];
  if (!button && !step) return;
  event.preventDefault();
  if (button) byId(button).click();
  else moveTo(cursor + step);
}

for (const [id, action] of Object.entries(BUTTONS)) byId(id).onclick = action;
for (const select of document.querySelectorAll("select")) {
  // After a choice with the mouse, keys decide rows again instead of changing the filter.
  let byPointer = false;
  select.onpointerdown = () => (byPointer = true);
  select.onblur = () => (byPointer = false);
  select.onchange = () => {
    applyFilters();
    if (byPointer) select.blur();
  };
}
byId("search").oninput = applyFilters;
byId("file").onchange = load;
byId("class-search").oninput = drawChoices;
byId("class-search").onkeydown = onChooserKey;
byId("chooser").onclick = (event) => event.target === byId("chooser") && byId("chooser").close();
byId("rows").onclick = (event) => {
  const clicked = event.target.closest(".item");
  if (clicked) moveTo(shown.indexOf(places.get(Number(clicked.dataset.row))));
};
addEventListener("keydown", onKey);
addEventListener("storage", () => {
  decisions.refresh();
  draw();
});
addEventListener("beforeunload", (event) => {
  if (!byId("storage-warning").hidden && !isDownloaded) event.preventDefault();
});

drawFixedParts();
applyFilters();
