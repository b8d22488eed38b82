/** The map's state: what it shows, where it looks, and which system is selected. */

import { listenForGestures } from "./gestures.js";
import { Painter } from "./painter.js";
import { View } from "./view.js";

const PICK_PIXELS = 22;
const VISIT_DEGREES = 22;

export class StormMap {
  #view = new View();
  #scene = null;
  #wanted = null;
  #selected;
  #frame = 0;
  #canvas;
  #painter;
  #onSelect;

  constructor(canvas, palette, coastlines, onSelect) {
    this.#canvas = canvas;
    this.#painter = new Painter(canvas, this.#view, palette, coastlines);
    this.#onSelect = onSelect;
    listenForGestures(canvas, this.#view, {
      onMove: () => this.#redraw(),
      onTap: (point) => this.#pick(point),
    });
    new ResizeObserver(() => this.#redraw()).observe(canvas);
  }

  fit(area) {
    this.#view.fit(area);
    this.#scene = null;
    this.#redraw();
  }

  /** The last scene stays up until this one's images are ready, so that stepping does not flicker. */
  async show(scene) {
    this.#wanted = scene;
    this.#canvas.ariaBusy = true;
    const rasters = await Promise.all(scene.images.map(decoded));
    if (this.#wanted !== scene) return;
    const marked = scene.systems.filter(({ now, isStorm }) => now && (isStorm || scene.showsPrecursors));
    this.#scene = { ...scene, rasters, marked };
    this.#redraw();
  }

  select(id) {
    this.#selected = id;
    this.#redraw();
  }

  visit(place) {
    const view = this.#view;
    view.zoomBy(Math.max(1, Math.min(view.width, view.height) / VISIT_DEGREES / view.scale));
    view.centreOn(place);
    this.#redraw();
    this.#canvas.scrollIntoView({ block: "nearest" });
  }

  #pick({ x, y }) {
    if (!this.#scene) return;
    const view = this.#view;
    const distance = ({ now: { lat, lon } }) =>
      Math.min(...view.shifts(lon).map((shift) => Math.hypot(view.x(lon + shift) - x, view.y(lat) - y)));
    const near = this.#scene.marked.filter((system) => distance(system) < PICK_PIXELS);
    this.#onSelect(near.sort((a, b) => distance(a) - distance(b))[0]?.id);
  }

  #redraw() {
    cancelAnimationFrame(this.#frame);
    this.#frame = requestAnimationFrame(() => {
      if (!this.#scene) return;
      this.#painter.paint(this.#scene, this.#selected);
      this.#canvas.ariaBusy = this.#scene.systems !== this.#wanted.systems;
    });
  }
}

async function decoded(layer) {
  const image = new Image();
  image.src = layer.image;
  await image.decode();
  return { ...layer, image };
}
