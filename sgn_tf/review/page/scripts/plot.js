// The wrong labels found against the reviews made, and the forecast for the next ones.

import { counted } from "page/dom.js";

const [WIDTH, HEIGHT, LEFT, RIGHT, TOP, BOTTOM] = [640, 230, 52, 20, 26, 40];

function shape(tag, attributes, ...children) {
  const made = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries(attributes)) made.setAttribute(name, value);
  made.append(...children);
  return made;
}

/** Up to six round numbers from 0 to `most`. */
function ticks(most) {
  const unit = 10 ** Math.max(0, Math.floor(Math.log10(most / 5)));
  const step = [1, 2, 5, 10].map((times) => times * unit).find((size) => most / size <= 5);
  return Array.from({ length: Math.floor(most / step) + 1 }, (_, at) => at * step);
}

/** Both hold running totals: `curve` after each review, and `forecast` after each further one. */
export function yieldPlot(curve, forecast) {
  const past = [0, ...curve];
  const future = [0, ...forecast].map((more) => past.at(-1) + more);
  const [reviews, found] = [curve.length + forecast.length, future.at(-1)].map((most) =>
    Math.max(most, 5),
  );
  const x = (count) => LEFT + (count / reviews) * (WIDTH - LEFT - RIGHT);
  const y = (count) => HEIGHT - BOTTOM - (count / found) * (HEIGHT - BOTTOM - TOP);
  const line = (name, totals, start) =>
    shape("polyline", {
      class: name,
      points: totals.map((total, at) => `${x(start + at)},${y(total)}`).join(" "),
    });
  const text = (words, left, top, anchor) =>
    shape("text", { x: left, y: top, "text-anchor": anchor }, words);
  return shape(
    "svg",
    { class: "plot", viewBox: `0 0 ${WIDTH} ${HEIGHT}`, role: "img" },
    ...ticks(found).flatMap((tick) => [
      shape("line", { x1: LEFT, x2: WIDTH - RIGHT, y1: y(tick), y2: y(tick) }),
      text(counted(tick), LEFT - 6, y(tick) + 4, "end"),
    ]),
    ...ticks(reviews).map((tick) => text(counted(tick), x(tick), HEIGHT - BOTTOM + 16, "middle")),
    text("Wrong labels: found (solid) and expected (dashed)", LEFT, 12, "start"),
    text("Reviews", x(reviews / 2), HEIGHT - 4, "middle"),
    line("found", past, 0),
    line("expected", future, curve.length),
  );
}
