/** Draws a scene on the canvas. */

import { angleText, placeText, wrapLongitude } from "./text.js";

const NIGHT = "#0c1626";
const LAND = "#1a2639";
const GUIDE = "#9dabc1";
const GRID_DEGREES = [1, 2, 5, 10, 20, 30, 60];
const GRID_PIXELS = 60;
export const RING_RADII = [8, 11, 14, 17]; // by grade, so that colour is not the only sign

export class Painter {
  constructor(canvas, view, palette, coastlines) {
    Object.assign(this, { canvas, view, palette, pen: canvas.getContext("2d") });
    this.coasts = new Path2D(coastlines.map((ring) => `M${ring.join(" ")}`).join(""));
    const lons = coastlines.flat().map(([lon]) => lon);
    // Land that crosses the date line is in one piece, and so reaches past it.
    this.coastEdges = [Math.min, Math.max].map((pick) => lons.reduce((a, b) => pick(a, b)));
  }

  paint(scene, selected) {
    const { canvas, view, pen } = this;
    [view.width, view.height] = [canvas.clientWidth, canvas.clientHeight];
    [canvas.width, canvas.height] = [view.width * devicePixelRatio, view.height * devicePixelRatio];
    pen.scale(devicePixelRatio, devicePixelRatio);
    pen.imageSmoothingQuality = "medium";
    pen.lineJoin = pen.lineCap = "round";
    for (const raster of scene.rasters)
      this.#boxes(raster).forEach((box) => pen.drawImage(raster.image, ...box));
    this.#coasts(scene.rasters.length === 0);
    this.#grid();
    for (const area of scene.searched) this.#searchOutline(area);
    for (const { id, points } of scene.systems.filter(({ id, isStorm }) => isStorm || id === selected)) {
      const past = points.filter(({ time }) => time <= scene.time);
      this.#track(past, (id === selected ? 3 : 1.8) * this.#markScale);
    }
    for (const system of scene.marked.toSorted((a, b) => a.isStorm - b.isStorm)) {
      this.#at(system.now, (x, y) => {
        if (system.isStorm) this.#storm(x, y, system);
        else this.#precursor(x, y, system.now);
        if (system.id === selected) this.#label(placeText(system.now), x, y + 32, "white", "600 13px");
      });
    }
  }

  #at({ lat, lon }, draw) {
    for (const shift of this.view.shifts(lon)) draw(this.view.x(lon + shift), this.view.y(lat));
  }

  /** Whole pixels, so that no seam shows where a global field meets itself. */
  #boxes({ south, north, west, east }) {
    const { view } = this;
    return view.shifts(west, east).map((shift) => {
      const [left, right] = [west, east].map(
        (lon) => Math.round(view.x(lon + shift) * devicePixelRatio) / devicePixelRatio,
      );
      return [left, view.y(north), right - left, view.y(south) - view.y(north)];
    });
  }

  #stroke(path, colour, width) {
    Object.assign(this.pen, { strokeStyle: colour, lineWidth: width }).stroke(path);
  }

  #coasts(withLand) {
    const { view } = this;
    const path = new Path2D();
    for (const shift of view.shifts(...this.coastEdges)) {
      path.addPath(this.coasts, new DOMMatrix([view.scale, 0, 0, -view.scale, view.x(shift), view.y(0)]));
    }
    if (withLand) Object.assign(this.pen, { fillStyle: LAND }).fill(path);
    this.#stroke(path, this.palette.coast, view.scale < 3 ? 0.5 : 0.9);
  }

  #grid() {
    const { view } = this;
    const step = GRID_DEGREES.find((degrees) => degrees * view.scale >= GRID_PIXELS) ?? GRID_DEGREES.at(-1);
    const multiples = (low, high) =>
      Array.from(
        { length: Math.floor(high / step) - Math.ceil(low / step) + 1 },
        (_, n) => (Math.ceil(low / step) + n) * step,
      );
    // Clear of the edges, where 180° would be cut to 0°.
    const [topLeft, bottomRight] = [view.placeAt(20, 8), view.placeAt(view.width - 20, view.height - 24)];
    const lats = multiples(Math.max(bottomRight.lat, -90), Math.min(topLeft.lat, 90));
    const lons = multiples(topLeft.lon, bottomRight.lon);
    const lines = [
      ...lats.map((lat) => `M0 ${view.y(lat)}H${view.width}`),
      ...lons.map((lon) => `M${view.x(lon)} 0V${view.height}`),
    ];
    this.#stroke(new Path2D(lines.join("")), `${GUIDE}28`, 1);
    for (const lat of lats) this.#label(angleText(lat, "SN"), 20, view.y(lat), GUIDE, "11px");
    for (const lon of lons) this.#label(angleText(lon, "WE"), view.x(lon), view.height - 10, GUIDE, "11px");
  }

  #searchOutline(searched) {
    const outline = ([x, y, width, height]) =>
      searched.east - searched.west >= 360
        ? `M${x} ${y}h${width}m0 ${height}h${-width}`
        : `M${x} ${y}h${width}v${height}h${-width}z`;
    this.#dashed(new Path2D(this.#boxes(searched).map(outline).join("")), `${GUIDE}b0`, 1, [5, 4]);
  }

  #dashed(path, colour, width, pattern) {
    this.pen.setLineDash(pattern);
    this.#stroke(path, colour, width);
    this.pen.setLineDash([]);
  }

  /** Each leg has the colour of the grade that it reaches. */
  #track(points, width) {
    const { view } = this;
    const legs = this.palette.grades.map(() => new Path2D());
    points.slice(1).forEach((to, index) => {
      const from = points[index];
      const lon = from.lon + wrapLongitude(to.lon - from.lon);
      for (const shift of view.shifts(Math.min(from.lon, lon), Math.max(from.lon, lon))) {
        legs[to.grade].moveTo(view.x(from.lon + shift), view.y(from.lat));
        legs[to.grade].lineTo(view.x(lon + shift), view.y(to.lat));
      }
    });
    for (const path of legs) this.#stroke(path, `${NIGHT}a0`, width + 2);
    legs.forEach((path, grade) => this.#stroke(path, this.palette.grades[grade].colour, width));
  }

  /** Marks shrink on a small map of the globe, which they would otherwise hide. */
  get #markScale() {
    return Math.min(1, 0.45 + this.view.scale / 8);
  }

  #precursor(x, y, { probability = 1 }) {
    const reach = (2.5 + 4 * probability ** 2) * this.#markScale;
    const diamond = new Path2D(`M${x - reach} ${y}L${x} ${y - reach} ${x + reach} ${y} ${x} ${y + reach}z`);
    this.#stroke(diamond, NIGHT, 1.5);
    Object.assign(this.pen, { fillStyle: this.palette.precursor }).fill(diamond);
  }

  #storm(x, y, { now, number, isUnseen }) {
    const radius = RING_RADII[now.grade] * this.#markScale;
    const ring = new Path2D();
    ring.arc(x, y, radius, 0, 2 * Math.PI);
    if (isUnseen) this.#dashed(ring, GUIDE, 2, [3, 3]);
    else if (now.stage === "precursor") this.#precursor(x, y, now);
    else {
      this.#stroke(ring, NIGHT, 5.5 * this.#markScale);
      this.#stroke(ring, this.palette.grades[now.grade].colour, 3 * this.#markScale);
    }
    this.#label(String(number), x, y - radius - 11, "white", "700 13px");
  }

  #label(text, x, y, colour, font) {
    const style = { font: `${font} system-ui, sans-serif`, textAlign: "center", textBaseline: "middle" };
    Object.assign(this.pen, style, { strokeStyle: NIGHT, lineWidth: 4, fillStyle: colour });
    // Moved in from the sides, where it would be cut.
    const half = this.pen.measureText(text).width / 2 + 3;
    const across = Math.min(Math.max(x, half), this.view.width - half);
    this.pen.strokeText(text, across, y);
    this.pen.fillText(text, across, y);
  }
}
