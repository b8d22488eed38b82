/** Pan and zoom by mouse, touch, keyboard and the map's buttons. */

import { byId } from "./dom.js";
import { placeText } from "./text.js";

const ZOOM_STEP = 1.5;
const PAN_PIXELS = 60;
const TAP_PIXELS = 6;

export function listenForGestures(canvas, view, { onMove, onTap }) {
  const zoomIn = () => view.zoomBy(ZOOM_STEP);
  const zoomOut = () => view.zoomBy(1 / ZOOM_STEP);
  const fit = () => view.fit();
  const keys = {
    ArrowLeft: () => view.pan(-PAN_PIXELS, 0),
    ArrowRight: () => view.pan(PAN_PIXELS, 0),
    ArrowUp: () => view.pan(0, -PAN_PIXELS),
    ArrowDown: () => view.pan(0, PAN_PIXELS),
    "+": zoomIn,
    "=": zoomIn,
    "-": zoomOut,
    0: fit,
  };
  const moving = (action) => (event) => {
    event.preventDefault();
    action(event);
    onMove();
  };
  byId("zoom-in").onclick = moving(zoomIn);
  byId("zoom-out").onclick = moving(zoomOut);
  byId("zoom-fit").onclick = moving(fit);
  canvas.onkeydown = (event) => {
    // With a modifier, these keys are the browser's own.
    if (keys[event.key] && !event.ctrlKey && !event.metaKey && !event.altKey) moving(keys[event.key])(event);
  };
  canvas.ondblclick = moving((event) => view.zoomBy(2, event.offsetX, event.offsetY));
  canvas.onwheel = moving((event) =>
    view.zoomBy(Math.exp(-event.deltaY / 400), event.offsetX, event.offsetY),
  );
  followPointers(canvas, view, onMove, onTap);
}

function followPointers(canvas, view, onMove, onTap) {
  const pressed = new Map();
  const point = (event) => ({ x: event.offsetX, y: event.offsetY });
  let travelled = 0;

  /** The middle of one or two fingers, and how far apart they are. */
  function grip() {
    const [a, b = a] = pressed.values();
    return { x: (a.x + b.x) / 2, y: (a.y + b.y) / 2, spread: Math.hypot(a.x - b.x, a.y - b.y) };
  }

  canvas.onpointerdown = (event) => {
    if (event.button !== 0) return;
    canvas.setPointerCapture(event.pointerId);
    pressed.set(event.pointerId, point(event));
    travelled = 0;
  };
  canvas.onpointermove = (event) => {
    if (pressed.has(event.pointerId)) {
      const before = grip();
      pressed.set(event.pointerId, point(event));
      const after = grip();
      travelled += Math.hypot(after.x - before.x, after.y - before.y);
      view.pan(before.x - after.x, before.y - after.y);
      if (before.spread && after.spread) view.zoomBy(after.spread / before.spread, after.x, after.y);
      onMove();
    }
    const place = view.placeAt(event.offsetX, event.offsetY);
    byId("pointer").textContent = Math.abs(place.lat) <= 90 ? placeText(place) : "";
  };
  canvas.onlostpointercapture = (event) => pressed.delete(event.pointerId);
  canvas.onpointerleave = () => byId("pointer").replaceChildren();
  canvas.onclick = (event) => travelled < TAP_PIXELS && onTap(point(event));
}
