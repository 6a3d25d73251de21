// Draws rows. A `place` is a row's rank on the page. Users' text only ever becomes text nodes.

const byId = (id) => document.getElementById(id);
const audit = JSON.parse(byId("audit").textContent);
const { rows, classes } = audit;
const showsPictures = audit.columns === null;
const counted = (number) => number.toLocaleString("en");
const LARGEST_PIXELATED_WIDTH = 28;

function element(tag, className, ...children) {
  const made = document.createElement(tag);
  if (className) made.className = className;
  made.append(...children);
  return made;
}

const previewBlocks = new Map();

function previewOf(place) {
  if (place >= audit.previewed) return undefined;
  const number = Math.floor(place / audit.previewsPerBlock);
  if (!previewBlocks.has(number)) {
    previewBlocks.set(number, JSON.parse(byId(`previews-${number}`).textContent));
  }
  return previewBlocks.get(number)[place % audit.previewsPerBlock];
}

function fileAddress(place) {
  if (!audit.imageRoot) return undefined;
  const path = rows.id[place].toWellFormed().split("/").map(encodeURIComponent).join("/");
  return path.startsWith("/") ? `file://${path}` : `${audit.imageRoot}/${path}`;
}

function picture(place) {
  const missing = element("div", "picture", "No picture");
  const address = previewOf(place) ?? fileAddress(place);
  if (!address) return missing;
  const image = element("img", "picture");
  image.alt = rows.id[place];
  image.onload = () => image.classList.toggle("tiny", image.naturalWidth <= LARGEST_PIXELATED_WIDTH);
  image.onerror = () => image.replaceWith(missing);
  image.src = address;
  return image;
}

const givenName = (place) => classes[rows.label[place]].label;
const suggestedName = (place) => classes[rows.suggested[place]].label;
const hasSuggestion = (place) => rows.suggested[place] !== rows.label[place];

function stateOf(place, decision) {
  if (decision === undefined) return rows.flagged[place] ? "flagged" : "";
  return { keep: "kept", drop: "dropped" }[decision] ?? `now ${classes[decision].label}`;
}

function card(place, decision) {
  const suggestion = hasSuggestion(place) ? ["→ ", element("bdi", "", suggestedName(place))] : [];
  const labels = element("div", "labels", element("p", "given", givenName(place)), element("p", "suggestion", ...suggestion));
  for (const line of labels.children) line.title = line.textContent;
  const state = element("span", "state", stateOf(place, decision));
  const score = element("span", "", rows.score[place].toFixed(2));
  return element("div", "", picture(place), labels, element("p", "minor", state, score));
}

function tableRow(place, decision) {
  const values = previewOf(place) ?? audit.columns.map(() => "…");
  return element(
    "tr",
    "",
    element("td", "minor", rows.id[place]),
    element("td", "given", givenName(place)),
    element("td", "suggestion", hasSuggestion(place) ? suggestedName(place) : ""),
    element("td", "minor", rows.score[place].toFixed(2)),
    element("td", "state", stateOf(place, decision)),
    ...values.map((value) => element("td", "", value)),
  );
}

function item(place, decision) {
  const made = (showsPictures ? card : tableRow)(place, decision);
  made.className = `item ${kindOf(decision) ?? ""}`;
  made.dataset.row = rows.row[place];
  return made;
}

function itemList(items) {
  if (!items.length) return element("p", "empty", "No row matches these filters.");
  if (showsPictures) return element("div", "grid", ...items);
  const titles = ["Id", "Label", "Suggested", "Score", "State", ...audit.columns];
  const head = element("tr", "", ...titles.map((title) => element("th", "", title)));
  return element("table", "", element("thead", "", head), element("tbody", "", ...items));
}

function verdict(place) {
  const part = (title, name, className) =>
    element("p", "", element("span", "minor", title), element("b", className, name));
  return [
    part("Label", givenName(place), ""),
    part("Suggested", suggestedName(place), hasSuggestion(place) ? "suggestion" : "minor"),
  ];
}

function linkedId(place) {
  if (!audit.imageRoot) return rows.id[place];
  const link = { href: fileAddress(place), target: "_blank", title: "Open the image at full size" };
  return Object.assign(element("a", "", rows.id[place]), link);
}

function detail(place, decision) {
  const list = (pairs) =>
    element("dl", "", ...pairs.flatMap(([name, value]) => [element("dt", "", name), element("dd", "", value)]));
  const facts = [
    ["Id", linkedId(place)],
    ["Row", rows.row[place]],
    ["Score", `${rows.score[place].toFixed(3)}, rank ${counted(place + 1)}`],
    ["State", stateOf(place, decision) || "not flagged"],
  ];
  if (classes[rows.label[place]].too_small) facts.push(["Note", "This class is too small to judge."]);
  if (showsPictures) return [picture(place), list(facts)];
  const values = previewOf(place);
  return [list(facts), values ? list(values.map((value, at) => [audit.columns[at], value])) : ""];
}

function whatIsLeftOut() {
  const notes = [];
  const listed = rows.row.length;
  if (listed < audit.total) {
    notes.push(`This page lists the ${counted(listed)} most suspect of ${counted(audit.total)} rows; labels.csv has all.`);
  }
  if (audit.previewed < listed) {
    const kind = showsPictures ? "pictures" : "values";
    notes.push(`To stay small, this file holds the ${kind} of the first ${counted(audit.previewed)} rows only.`);
    if (audit.imageRoot) notes.push("Later ones show while the image files stay where they were.");
  }
  if (audit.columnsLeftOut) notes.push(`${counted(audit.columnsLeftOut)} more columns are not shown.`);
  return notes.join(" ");
}

function drawFixedParts() {
  document.title = `Label review ${audit.title}`;
  byId("source").textContent = audit.title;
  byId("facts").textContent =
    `${counted(audit.flagged)} of ${counted(audit.total)} labels flagged · ` +
    `estimated noise rate ${(100 * audit.noiseRate).toFixed(1)}%`;
  byId("facts").title = `Judged by ${audit.basis}`;
  byId("given").append(new Option("any", ""));
  byId("suggested").append(new Option("any", ""));
  classes.forEach(({ label, flagged, rows: size, too_small: tooSmall }, position) => {
    const note = tooSmall ? "too small to judge" : `${counted(flagged)} of ${counted(size)} flagged`;
    byId("given").append(new Option(`${label} (${note})`, position));
    byId("suggested").append(new Option(label, position));
  });
  byId("left-out").textContent = whatIsLeftOut();
  byId("left-out").hidden = !byId("left-out").textContent;
}
