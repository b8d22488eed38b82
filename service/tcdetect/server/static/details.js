/** The chosen system: what is known of it, and its wind through time. */

import { byId, drawing, element } from "./dom.js";
import { hoursOf, nameOf } from "./text.js";

const [WIDTH, HEIGHT] = [360, 150];
const [LEFT, RIGHT, TOP, BOTTOM] = [30, WIDTH - 8, 8, HEIGHT - 20];
const THRESHOLD_KNOTS = [34, 64, 96, 137]; // a cyclone, a hurricane, a major one, and category 5
const LEAST_TOP_KNOTS = 70;

export function showDetails(system, time) {
  byId("details").hidden = !system;
  if (!system) return;
  byId("details-name").textContent = nameOf(system);
  const facts = system.facts.flatMap(([name, value]) =>
    value ? [element("dt", {}, name), element("dd", {}, value)] : [],
  );
  byId("facts").replaceChildren(...facts);
  const points = system.points.filter(({ wind }) => wind != null);
  byId("wind-history").hidden = points.length < 2;
  if (points.length > 1) byId("wind-chart").replaceChildren(windChart(points, time));
}

function windChart(points, time) {
  const [first, last] = [points[0], points.at(-1)];
  const span = hoursOf(last.time) - hoursOf(first.time) || 1;
  const top = Math.max(LEAST_TOP_KNOTS, ...points.map(({ wind, wind_high }) => wind_high ?? wind));
  const x = (at) => LEFT + ((RIGHT - LEFT) * (hoursOf(at) - hoursOf(first.time))) / span;
  const y = (knots) => BOTTOM - ((BOTTOM - TOP) * knots) / top;
  const line = (name) => points.map((point) => `${x(point.time)},${y(point[name] ?? point.wind)}`);
  const label = (text, x, y, anchor) => drawing("text", { x, y, "text-anchor": anchor }, text);
  const day = ({ time: at }) => at.slice(5, 16).replace("T", " ");

  const rules = [0, ...THRESHOLD_KNOTS.filter((knots) => knots <= top)].flatMap((knots) => [
    drawing("path", { class: "rule", d: `M${LEFT} ${y(knots)}H${RIGHT}` }),
    label(String(knots), LEFT - 5, y(knots) + 4, "end"),
  ]);
  const now = points.find((point) => point.time === time);
  const [from, to, peak] = [first.wind, last.wind, Math.max(...points.map(({ wind }) => wind))].map(
    Math.round,
  );
  const words = `From ${from} kt to ${to} kt, with a peak of ${peak} kt`;
  return drawing(
    "svg",
    { viewBox: `0 0 ${WIDTH} ${HEIGHT}`, role: "img", "aria-label": words },
    ...rules,
    drawing("polygon", { points: [...line("wind_high"), ...line("wind_low").reverse()].join(" ") }),
    drawing("polyline", { points: line("wind").join(" ") }),
    ...(now ? [drawing("circle", { cx: x(time), cy: y(now.wind), r: 4 })] : []),
    label(day(first), LEFT, HEIGHT - 4, "start"),
    label(`${day(last)} UTC`, RIGHT, HEIGHT - 4, "end"),
  );
}
