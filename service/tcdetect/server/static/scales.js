/** The colour bars under the map. */

import { byId, element } from "./dom.js";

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
