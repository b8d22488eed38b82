/** Which part of the globe the canvas shows. Latitude and longitude have the same scale. */

import { wrapLongitude } from "./text.js";

const MOST_PIXELS_PER_DEGREE = 120;
const FIT_MARGIN = 0.98;

const clamp = (value, low, high) => Math.min(Math.max(value, low), high);

export class View {
  width = 1;
  height = 1;

  fit(area = this.area) {
    this.area = area;
    this.lat = (area.south + area.north) / 2;
    this.lon = (area.west + area.east) / 2;
    this.zoom = 1;
  }

  /** Pixels per degree. Zoom is relative to the whole field, so a fitted view stays fitted when resized. */
  get scale() {
    const { south, north, west, east } = this.area;
    const across = this.width / (east - west);
    return (
      this.zoom *
      Math.min(this.periodic ? across : FIT_MARGIN * across, (FIT_MARGIN * this.height) / (north - south))
    );
  }

  get periodic() {
    return this.area.east - this.area.west >= 360;
  }

  x(lon) {
    return this.width / 2 + (lon - this.lon) * this.scale;
  }

  y(lat) {
    return this.height / 2 - (lat - this.lat) * this.scale;
  }

  placeAt(x, y) {
    return {
      lat: this.lat - (y - this.height / 2) / this.scale,
      lon: this.lon + (x - this.width / 2) / this.scale,
    };
  }

  /** The whole turns, in degrees, that bring something with these edges into view. */
  shifts(west, east = west) {
    const reach = this.width / 2 / this.scale;
    const shifts = [];
    for (
      let shift = 360 * Math.ceil((this.lon - reach - east) / 360);
      west + shift <= this.lon + reach;
      shift += 360
    ) {
      shifts.push(shift);
    }
    return shifts;
  }

  /** The middle of the view never leaves the field. */
  centreOn({ lat, lon }) {
    const { south, north, west, east } = this.area;
    const middle = (west + east) / 2;
    this.lat = clamp(lat, south, north);
    this.lon = this.periodic ? wrapLongitude(lon) : clamp(middle + wrapLongitude(lon - middle), west, east);
  }

  pan(right, down) {
    this.centreOn({ lat: this.lat - down / this.scale, lon: this.lon + right / this.scale });
  }

  /** The place at (x, y) stays where it is. */
  zoomBy(factor, x = this.width / 2, y = this.height / 2) {
    const place = this.placeAt(x, y);
    this.zoom = Math.max(1, this.zoom * Math.min(factor, MOST_PIXELS_PER_DEGREE / this.scale));
    this.pan(this.x(place.lon) - x, this.y(place.lat) - y);
  }
}
