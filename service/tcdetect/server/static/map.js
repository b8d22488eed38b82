/** The map's state: what it shows, where it looks, and which detection is selected. */

import { listenForGestures } from "./gestures.js";
import { Painter } from "./painter.js";
import { View } from "./view.js";

const PICK_PIXELS = 22;
const VISIT_DEGREES = 22;

export class StormMap {
  #view = new View();
  #scene = null;
  #wanted = null;
  #selected = null;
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
    const rasters = await Promise.all(
      ["olr", scene.shading].filter(Boolean).map((name) => decoded(scene.layers[name])),
    );
    if (this.#wanted !== scene) return;
    this.#scene = { ...scene, rasters, searched: scene.layers.probability };
    this.#select(null);
  }

  visit(row) {
    const view = this.#view;
    view.zoomBy(Math.max(1, Math.min(view.width, view.height) / VISIT_DEGREES / view.scale));
    view.centreOn(row);
    this.#select(row);
    this.#canvas.scrollIntoView({ block: "nearest" });
  }

  #pick({ x, y }) {
    if (!this.#scene) return;
    const view = this.#view;
    const distance = ({ lat, lon }) =>
      Math.min(...view.shifts(lon).map((shift) => Math.hypot(view.x(lon + shift) - x, view.y(lat) - y)));
    const near = [...this.#scene.cyclones, ...this.#scene.precursors].filter(
      (row) => distance(row) < PICK_PIXELS,
    );
    this.#select(near.sort((a, b) => distance(a) - distance(b))[0]);
  }

  #select(row) {
    this.#selected = row;
    this.#onSelect(row);
    this.#redraw();
  }

  #redraw() {
    cancelAnimationFrame(this.#frame);
    this.#frame = requestAnimationFrame(() => {
      if (!this.#scene) return;
      this.#painter.paint(this.#scene, this.#selected);
      this.#canvas.ariaBusy = this.#scene.layers !== this.#wanted.layers;
    });
  }
}

async function decoded(layer) {
  const image = new Image();
  image.src = layer.image;
  await image.decode();
  return { ...layer, image };
}
