/** The key to the map's marks, and its colour bars. */

import { byId, element } from "./dom.js";
import { RING_RADII } from "./painter.js";

export function showLegend({ grades, precursor, missing }) {
  function entry(className, text, colour, radius) {
    const mark = element("i", { className });
    if (colour) mark.style.color = colour;
    if (radius) mark.style.width = mark.style.height = `${1.5 * radius}px`;
    return element("li", {}, mark, text);
  }

  const entries = [
    ...grades.map(({ label, colour }, grade) => entry("ring", label, colour, RING_RADII[grade])).slice(1),
    entry("diamond", "precursor, larger if likelier", precursor),
    entry("track", "track so far", grades[1].colour),
    entry("searched", "searched"),
    entry("missing", "not scored", missing),
    entry("ring unseen-storm", "last seen here"),
  ];
  entries.at(-2).dataset.for = "file";
  entries.at(-1).dataset.for = "feed";
  byId("legend").replaceChildren(...entries);
}

export function showScales(names, ramps) {
  const cloud = ramps.olr.colours[1];
  const scales = names.map((name) => {
    const { label, low, high, colours } = ramps[name];
    const bar = element("div", { className: "colours" });
    bar.style.background = `linear-gradient(to right, ${colours}) ${cloud}`;
    const ends = element(
      "div",
      { className: "ends" },
      ...[low, high].map((end) => element("span", {}, String(end))),
    );
    return element("figure", {}, element("figcaption", {}, label), bar, ends);
  });
  byId("scales").replaceChildren(...scales);
}
