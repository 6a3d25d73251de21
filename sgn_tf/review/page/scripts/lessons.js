// What the server has learned from the decisions: a new opinion of each undecided row, and the
// order of the queue. It is fetched at once, and adopted only when no row is under the eye.

import { among, audit, rows } from "page/audit.js";
import { byRow, store } from "page/decisions.js";
import { isHidden } from "page/walk.js";

const SPOT_CHECK_EVERY = 3;

/** The server's last answer. */
export let lessons;
let adopted;
let isFetching = false;

/** Resolves to whether there is anything new. */
export async function fetchLessons() {
  const before = lessons;
  if (!audit.isServed || isFetching) return false;
  isFetching = true;
  try {
    while (!lessons || lessons.version < store.learned) lessons = await store.ask("lessons");
  } catch {
    // The page shows that the connection is lost, and asks again once it is back.
  }
  isFetching = false;
  return lessons !== before;
}

function floats(base64) {
  const text = atob(base64);
  const bytes = new Uint8Array(text.length);
  for (let at = 0; at < text.length; at += 1) bytes[at] = text.charCodeAt(at);
  return new Float32Array(bytes.buffer);
}

function withSpotCheck(suspects) {
  const sample = audit.lists.spot_check.filter(isHidden).reverse();
  // Counted from the first review, so that a new order does not put the sample's turn off.
  let turn = [...byRow.values()].filter((decision) => decision.byPerson).length;
  const queue = [];
  for (const place of suspects.filter((own) => !isHidden(own))) {
    if (++turn % SPOT_CHECK_EVERY === 0 && sample.length) {
      queue.push(sample.pop());
      turn += 1;
    }
    queue.push(place);
  }
  return queue.concat(sample.reverse());
}

/** Returns whether anything changed. A decided row keeps the opinion on which it was decided. */
export function adoptLessons() {
  if (adopted === lessons) return false;
  adopted = lessons;
  const { places, ...opinions } = lessons.queue;
  const undecided = Array.from(new Int32Array(floats(places)));
  for (const [name, text] of Object.entries(opinions)) {
    const [values, column] = [floats(text), rows[name]];
    undecided.forEach((place, at) => {
      const number = Number.isFinite(values[at]) ? values[at] : null;
      column[place] = name === "verdict" ? lessons.verdicts[number] : number;
    });
  }
  const queue = withSpotCheck(undecided.filter((place) => !byRow.has(rows.row[place])));
  const [listed, isWaiting] = [audit.lists.labels, among(queue)];
  const order = listed.filter((place) => !isWaiting(place)).concat(queue);
  order.forEach((place, at) => (listed[at] = place));
  return true;
}
