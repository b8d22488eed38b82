/**
 * What a file's result and a feed share: the map, the tables, the chosen system and the warnings.
 *
 * A system is one storm or precursor through time: its `id`, its `number` if it is ever a cyclone, its `points`,
 * the one that is current as `now`, whether it `isStorm` at this time, and `remarks` on it.
 */

import { showDetails } from "./details.js";
import { byId, element } from "./dom.js";
import { showLegend } from "./legend.js";
import { StormMap } from "./map.js";
import { fetchJson } from "./service.js";
import { showTables } from "./tables.js";

export let palette;

let map, scene, selected;

/** Makes the board ready for a "file" or a "feed". Parts marked for the other are hidden. */
export async function openBoard(kind, signal) {
  if (!map) {
    const assets = ["palette", "coastlines"].map((name) => fetchJson(`static/${name}.json`, { signal }));
    const [loaded, coastlines] = await Promise.all(assets);
    palette = loaded;
    map ??= new StormMap(byId("map"), palette, coastlines.coordinates, select);
    showLegend(palette);
  }
  signal.throwIfAborted();
  selected = undefined;
  document.body.classList.add("has-result");
  document.body.dataset.shows = kind;
  byId("result").hidden = false;
  return map;
}

/** `newScene` has `systems` and its `time`, and for the map `images`, `searched` and `showsPrecursors`. */
export function showScene(newScene) {
  scene = newScene;
  map.show(scene);
  select(selected);
}

export function showWarnings(sentences) {
  byId("warnings").replaceChildren(...sentences.map((sentence) => element("li", {}, sentence)));
}

/** Selects a system, and brings it to the middle of the map. */
function visit(id) {
  const system = scene.systems.find((each) => each.id === id);
  select(id);
  if (system)
    map.visit(system.now ?? system.points.findLast((at) => at.time <= scene.time) ?? system.points[0]);
}

function select(id) {
  const isNew = id !== selected;
  selected = id;
  const system = scene.systems.find((each) => each.id === id);
  map.select(id);
  showTables(scene.systems, id, palette, visit);
  showDetails(system, scene.time);
  if (isNew && system && !system.isStorm) byId("precursor-list").open = true;
}
