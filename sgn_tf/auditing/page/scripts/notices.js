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

export const command = (text) => element("code", "", text);

byId("dismiss").onclick = () => say();
