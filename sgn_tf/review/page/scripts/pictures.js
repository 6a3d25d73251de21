// A row's picture: the page's thumbnail, or the file itself.

import { audit, previewAt, rows } from "page/audit.js";
import { byId, counted, element } from "page/dom.js";

const LARGEST_PIXELATED_SIDE = 28;

/** In pixels and on the disk. Only copies have one. */
export function sizeAt(place) {
  if (!audit.sizes[place]) return "";
  const [width, height, bytes] = audit.sizes[place];
  return `${width}\u00a0×\u00a0${height}, ${counted(Math.ceil(bytes / 1000))}\u00a0kB`;
}

export function fileAddress(place) {
  const root = audit.imageRoots[rows.verdict[place] === "test" ? "test" : "audited"];
  if (!root) return undefined;
  if (audit.isServed) return `pictures/${place}`;
  const path = rows.id[place].toWellFormed().replaceAll("\\", "/");
  const address = path
    .split("/")
    .map(encodeURIComponent)
    .join("/")
    .replace(/^(\w)%3A\//, "/$1:/");
  if (address.startsWith("/")) return `file://${address}`;
  return new URL(`${root}/${address}`, location.href).href;
}

export function thumbnail(place) {
  const missing = element("div", "picture", "No picture");
  const address = previewAt(place) || fileAddress(place);
  if (!address) return missing;
  const image = Object.assign(element("img", "picture"), { alt: rows.id[place], src: address });
  image.onerror = () => image.replaceWith(missing);
  image.onload = () => {
    const side = Math.max(image.naturalWidth, image.naturalHeight);
    image.classList.toggle("tiny", side <= LARGEST_PIXELATED_SIDE);
    // Enlarged, the thumbnail of a larger picture would pass for a blurred one.
    image.classList.toggle("reduced", side === audit.thumbnailSide);
  };
  return image;
}

/** Starts as the thumbnail, and stays so if the file is gone or the browser cannot show it. */
export function fullPicture(place) {
  const image = thumbnail(place);
  let address = JSON.parse(byId(`larger-${place}`)?.textContent ?? "null") ?? fileAddress(place);
  if (audit.isServed && address && !address.startsWith("data:")) address = `pictures/${place}`;
  if (address) Object.assign(new Image(), { src: address, onload: () => (image.src = address) });
  return image;
}
