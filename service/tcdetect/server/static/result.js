/** An answer on the screen: one time and member at once. */

import { byId, element } from "./dom.js";
import { saveDetections, saveMaps } from "./downloads.js";
import { StormMap } from "./map.js";
import { showScales } from "./scales.js";
import { fetchJson } from "./service.js";
import { markSelected, showTables } from "./tables.js";
import { counted, joined, timeText } from "./text.js";
import { onTimeChange, resetTimeline } from "./timeline.js";

const SHADINGS = ["cyclone_probability", "probability"];

let map, palette, answer;

export async function showResult(newAnswer, { name, synthetic }, signal) {
  const assets = map
    ? null
    : await Promise.all(["palette", "coastlines"].map((asset) => fetchJson(`static/${asset}.json`)));
  signal.throwIfAborted();
  if (!map) setUp(...assets);
  answer = newAnswer;

  byId("source").textContent = joined(name, `${answer.variable} in ${answer.units}`, `model ${answer.model}`);
  byId("warnings").replaceChildren(...answer.warnings.map((sentence) => element("li", {}, sentence)));
  byId("synthetic").hidden = !synthetic;
  byId("members").hidden = answer.members.length < 2;
  byId("member").replaceChildren(...answer.members.map((member) => element("option", {}, String(member))));
  const stem = name.replace(/\.[^.]*$/, "");
  byId("save-maps").onclick = () => saveMaps(answer.netcdf_base64, `${stem}-maps.nc`);
  byId("save-detections").onclick = () => saveDetections(answer, `${stem}-detections.csv`);

  document.body.classList.add("has-result");
  byId("result").hidden = false;
  resetTimeline(answer.times.length);
  showStep();
  map.fit(answer.layers[0].olr);
  byId("summary").focus();
}

function setUp(loadedPalette, coastlines) {
  palette = loadedPalette;
  map = new StormMap(byId("map"), palette, coastlines.coordinates, markSelected);
  byId("layer").append(
    ...SHADINGS.map((value) => element("option", { value }, palette.ramps[value].label)),
    element("option", { value: "" }, "None"),
  );
  for (const id of ["member", "layer", "show-precursors"]) byId(id).onchange = showStep;
  onTimeChange(showStep);
}

function showStep() {
  const timeIndex = byId("time").valueAsNumber;
  const memberIndex = Math.max(byId("member").selectedIndex, 0);
  const [time, member] = [answer.times[timeIndex], answer.members[memberIndex]];
  // Loose equality, because an absent time or member may be null or undefined.
  const found = answer.detections.filter((row) => row.time == time && row.member == member);
  const cyclones = found.filter((row) => row.stage === "cyclone");
  const precursors = found.filter((row) => row.stage === "precursor");
  const shading = byId("layer").value;

  const step = timeIndex * (answer.members.length || 1) + memberIndex;
  const scored = answer.scored_fraction[step];
  const part = scored < 1 && `${Math.floor(100 * scored)}% of the field scored`;
  const outcome = scored ? joined(counted(cyclones.length, "cyclone"), part) : "not scored";
  const summary = joined(timeText(time), outcome);
  byId("no-cyclones").textContent = scored
    ? `None found ${part ? "in the part that was scored" : "at this time"}.`
    : "Not known: this time could not be scored.";
  byId("summary").textContent = byId("time").ariaValueText = summary;
  showTables(cyclones, precursors, palette, (row) => map.visit(row));
  byId("precursor-count").parentElement.hidden = !scored;
  showScales([shading, "olr"].filter(Boolean), palette.ramps);
  map.show({
    layers: answer.layers[step],
    shading,
    cyclones,
    precursors: byId("show-precursors").checked ? precursors : [],
  });
}
