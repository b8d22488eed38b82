/** A file's answer on the board: one time and member at once. */

import { openBoard, palette, showScene, showWarnings } from "./board.js";
import { byId, element } from "./dom.js";
import { saveMaps, saveTable } from "./downloads.js";
import { showScales } from "./legend.js";
import { counted, coverageText, flagsOf, joined, timeText } from "./text.js";
import { onTimeChange, resetTimeline } from "./timeline.js";

const SHADINGS = ["cyclone_probability", "probability"];

let answer;

export async function showResult(newAnswer, { name, synthetic }, signal) {
  const map = await openBoard("file", signal);
  if (!answer) setUp();
  answer = newAnswer;

  byId("source").textContent = joined(name, `${answer.variable} in ${answer.units}`, `model ${answer.model}`);
  showWarnings(answer.warnings);
  byId("synthetic").hidden = !synthetic;
  byId("members").hidden = answer.members.length < 2;
  byId("member").replaceChildren(...answer.members.map((member) => element("option", {}, String(member))));
  const { columns, detections, tracks } = answer;
  const stem = name.replace(/\.[^.]*$/, "");
  byId("save-maps").onclick = () => saveMaps(answer.netcdf_base64, `${stem}-maps.nc`);
  byId("save-detections").onclick = () => saveTable(columns, detections, palette, `${stem}-detections.csv`);
  byId("save-tracks").onclick = () =>
    saveTable(["track_id", ...columns], tracks, palette, `${stem}-tracks.csv`);
  byId("save-tracks").hidden = tracks.length === 0;

  resetTimeline(answer.times.length);
  map.fit(answer.layers[0].olr);
  showStep();
  byId("summary").focus();
}

function setUp() {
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
  const time = answer.times[timeIndex];
  const step = timeIndex * (answer.members.length || 1) + memberIndex;
  const scored = answer.scored_fraction[step];
  const systems = systemsAt(time, answer.members[memberIndex], scored);

  const part = coverageText(scored);
  const cyclones = systems.filter(({ now }) => now?.stage === "cyclone");
  const outcome = scored ? joined(counted(cyclones.length, "cyclone"), part) : "not scored";
  byId("summary").textContent = byId("time").ariaValueText = joined(timeText(time), outcome);
  byId("no-cyclones").textContent = scored
    ? `None found ${part ? "in the part that was scored" : "at this time"}.`
    : "Not known: this time could not be scored.";
  byId("precursor-list").hidden = !scored;

  const layers = answer.layers[step];
  const shown = ["olr", byId("layer").value].filter(Boolean);
  showScales(shown.toReversed(), palette.ramps);
  showScene({
    time,
    systems,
    images: shown.map((name) => layers[name]),
    searched: [layers.probability],
    showsPrecursors: byId("show-precursors").checked,
  });
}

function systemsAt(time, member, scored) {
  const rows = answer.detections.map((row, index) => ({ ...row, id: answer.systems[index] }));
  // Loose equality, because an absent time or member may be null or undefined.
  const byIdentity = Map.groupBy(
    rows.filter((row) => row.member == member),
    ({ id }) => id,
  );
  return [...byIdentity].map(([id, points]) => {
    // A step lists its cyclones first.
    const now = points.find((point) => point.time == time);
    const cyclones = points.filter(({ stage }) => stage === "cyclone");
    const [from, to] = [cyclones[0]?.time, cyclones.at(-1)?.time];
    const isStorm = now?.stage === "cyclone" || (from < time && time < to);
    const absence = !now && (scored ? "not seen" : "not scored");
    return {
      id,
      number: Math.max(id, 0),
      points,
      now,
      isStorm,
      remarks: [absence, isStorm && now?.stage === "precursor" && "precursor", ...flagsOf(now)],
      facts: [
        ["First seen", timeText(points[0].time)],
        ["First a cyclone", timeText(from)],
        ["Last seen", timeText(points.at(-1).time)],
      ],
    };
  });
}
