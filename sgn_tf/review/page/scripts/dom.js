// Makes elements and words. Users' text only ever becomes text nodes.

export const byId = (id) => document.getElementById(id);

export function element(tag, className, ...children) {
  const made = document.createElement(tag);
  if (className) made.className = className;
  made.append(...children);
  return made;
}

/** An element for users' text, which keeps its own direction of writing. */
export const written = (tag, className, text) =>
  Object.assign(element(tag, className, text), { dir: "auto" });

export const button = (className, onclick, ...children) =>
  Object.assign(element("button", className, ...children), { onclick });

export function table(className, titles, ...bodies) {
  const head = element("tr", "", ...titles.map((title) => written("th", "", title)));
  return element("table", className, element("thead", "", head), ...bodies);
}

export const counted = (number) => number.toLocaleString("en");
export const several = (number, noun) => `${counted(number)} ${noun}${number === 1 ? "" : "s"}`;
export const percent = (share, digits = 0) => `${(100 * share).toFixed(digits)}%`;
