// The message that lies over the foot of the list, where it moves nothing.

import { byId, element } from "page/dom.js";

/** Parts are sentences, or elements such as `command` makes. With none, the message goes. */
export function say(...parts) {
  byId("message").replaceChildren(...parts);
  byId("notice").hidden = !parts.length;
  byId("notice").classList.remove("warning");
}

export function warn(...parts) {
  say(...parts);
  byId("notice").classList.add("warning");
}

const IS_WINDOWS = navigator.platform.startsWith("Win");

/** The page holds addresses from its own place, and a command must work in any folder. */
function pathOf(address) {
  if (location.protocol !== "file:") return "PATH";
  const { host, pathname } = new URL(address, location.href);
  const path = decodeURIComponent(pathname).replace(/(.)\/$/, "$1");
  return host ? `//${host}${path}` : path.replace(/^\/(\w:)/, "$1");
}

function quoted(word) {
  if (/^[\w@%+=:,./-]+$/.test(word)) return word;
  return IS_WINDOWS ? `"${word}"` : `'${word.replaceAll("'", `'"'"'`)}'`;
}

/** Each of `words` is a text, or else holds the `address` of a file. */
export function command(words) {
  const texts = words.map((word) => (word.address ? pathOf(word.address) : word));
  return element("code", "", texts.map(quoted).join(" "));
}

byId("dismiss").onclick = () => say();
