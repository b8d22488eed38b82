export const wrapLongitude = (lon) => lon - 360 * Math.floor((lon + 180) / 360);

/** `hemispheres` is "SN" or "WE". */
export function angleText(degrees, hemispheres, digits = 0) {
  const wrapped = wrapLongitude(degrees);
  const size = Math.abs(wrapped).toFixed(digits);
  return `${size}°${size % 180 ? hemispheres[Number(wrapped > 0)] : ""}`;
}

export const placeText = ({ lat, lon }) => `${angleText(lat, "SN", 1)} ${angleText(lon, "WE", 1)}`;

// Not through Date, because a model's calendar can have a 30 February.
export const timeText = (time) => (time ? `${time.slice(0, 16).replace("T", " ")} UTC` : "");

export const counted = (count, noun) => `${count} ${noun}${count === 1 ? "" : "s"}`;

export const joined = (...parts) => parts.filter(Boolean).join(" · ");

/** With its 80% interval. A bundle that gives no wind gives a grade's range. */
export const windText = ({ wind, wind_low: low, wind_high: high, grade }, palette) =>
  wind == null ? palette.grades[grade].label : `${wind.toFixed(0)} kt (${low.toFixed(0)}–${high.toFixed(0)})`;

export const nameOf = ({ number }) => (number ? `Storm ${number}` : "Precursor");

/** Reasons to trust a detection less. */
export const flagsOf = (point) => [point?.at_edge && "at the edge", point?.over_land && "over land"];

/** Since 1970. A day that only a model's calendar has counts as the last moment of its month. */
export function hoursOf(time) {
  const [year, month, day, hour, minute] = time.split(/\D/).map(Number);
  return Math.min(Date.UTC(year, month - 1, day, hour, minute), Date.UTC(year, month)) / 3_600_000;
}

export const coverageText = (share) => share < 1 && `${Math.floor(100 * share)}% of the field scored`;
