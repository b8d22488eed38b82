/** A feed on the board, kept up to date. */

import { openBoard, showScene, showWarnings } from "./board.js";
import { announce, byId, element } from "./dom.js";
import { fetchJson, Problem } from "./service.js";
import {
  counted,
  coverageText,
  flagsOf,
  hoursOf,
  joined,
  placeText,
  timeText,
  wrapLongitude,
} from "./text.js";
import { resetTimeline } from "./timeline.js";

const POLL_MILLISECONDS = 10_000;
const EVENTS_SHOWN = 50;
const GLOBE = { south: -50, north: 50, west: -180, east: 180 };
const MARGIN = 4; // degrees
const COMPASS = "N NNE NE ENE E ESE SE SSE S SSW SW WSW W WNW NW NNW".split(" ");
const ABSENCES = { no_data: "not seen: no data there", not_found: "not found in the newest frame" };

/** Shows the feed of this name, or else the first, and follows it until `signal` aborts. */
export async function watchFeed(wanted, { key, signal }) {
  // A request that hangs would leave old storms on the screen without a word.
  const ask = (path) => fetchJson(`v1/feeds${path}`, { key, signal, timeout: 3 * POLL_MILLISECONDS });
  const name = chosenName(await ask(""), wanted);
  let known = { bulletin: {}, events: [] };
  let fitted;

  async function fetchNews() {
    const path = `/${encodeURIComponent(name)}`;
    const [{ feeds }, bulletin] = await Promise.all([ask(""), ask(`${path}/storms`)]);
    const after = Math.max(bulletin.last_event - EVENTS_SHOWN, 0);
    const isSame = bulletin.last_event === known.bulletin.last_event;
    const { events } = isSame ? known : await ask(`${path}/events?after=${after}`);
    return { feeds, bulletin, events, checked: new Date().toISOString() };
  }

  function show(news) {
    // The view is the user's, until another satellite's region is added.
    const extent = extentOf(news.bulletin);
    if (!fitted || girthOf(extent) > girthOf(fitted) + MARGIN) map.fit((fitted = extent));
    showChoices(news.feeds, name);
    showBulletin(name, news);
    if (news.events !== known.events) showEvents(news.events);
    known = news;
  }

  async function poll() {
    try {
      const news = await fetchNews();
      const last = known.events.at(-1)?.number ?? 0;
      const fresh = news.events.filter(({ number }) => number > last);
      if (fresh.length) announce(fresh.map(eventText).join(". "));
      show(news);
    } catch (error) {
      if (signal.aborted) return;
      const lapse = `Not up to date since ${timeText(known.checked)}. ${error.message}`;
      showWarnings([lapse, ...warningsOf(known.bulletin)]);
      announce(lapse);
    }
    timer = setTimeout(poll, POLL_MILLISECONDS);
  }

  const first = await fetchNews();
  const map = await openBoard("feed", signal);
  resetTimeline(1);
  show(first);
  byId("summary").focus();
  let timer = setTimeout(poll, POLL_MILLISECONDS);
  signal.addEventListener("abort", () => clearTimeout(timer));
  return name;
}

function chosenName({ enabled, feeds }, wanted) {
  if (!enabled) throw new Problem("This service keeps no feeds. Start it with --feeds DIR.", 400);
  if (!feeds.length) throw new Problem("There is no feed yet. Post a file to v1/feeds/NAME to begin one.");
  return wanted || feeds[0].name;
}

const girthOf = ({ south, north, west, east }) => north - south + east - west;

/** All that was searched, and every storm. */
function extentOf({ coverage, storms }) {
  const places = storms.map(({ lat, lon }) => ({ south: lat, north: lat, west: lon, east: lon }));
  const areas = [...coverage, ...places].map((area, _, [first]) => {
    const apart = (area.west + area.east - first.west - first.east) / 2;
    const shift = wrapLongitude(apart) - apart;
    return { ...area, west: area.west + shift, east: area.east + shift };
  });
  const [south, west] = ["south", "west"].map((edge) => Math.min(...areas.map((area) => area[edge])));
  const [north, east] = ["north", "east"].map((edge) => Math.max(...areas.map((area) => area[edge])));
  if (!areas.length || east - west > 300) return GLOBE;
  return { south: south - MARGIN, north: north + MARGIN, west: west - MARGIN, east: east + MARGIN };
}

function showChoices(feeds, name) {
  const list = byId("feed");
  const names = feeds.map((feed) => feed.name);
  // Replacing the options would close the list under the user's hand.
  if (String(names) !== String([...list.options].map(({ value }) => value))) {
    list.replaceChildren(...names.map((value) => element("option", { value }, value)));
  }
  list.value = name;
}

function showBulletin(name, { bulletin, checked }) {
  const { time, model, storms, coverage } = bulletin;
  const part = coverageText(Math.min(...coverage.map((frame) => frame.scored_fraction)));
  const outcome = time ? counted(storms.length, "active storm") : "nothing scored yet";
  byId("summary").textContent = joined(timeText(time), outcome, part);
  byId("source").textContent = joined(
    `Feed ${name}`,
    time && ageText(hoursOf(checked) - hoursOf(time)),
    model && `model ${model}`,
    `checked at ${checked.slice(11, 19)} UTC`,
  );
  byId("no-cyclones").textContent = time ? "None active in what was scored." : "Not known: no frame yet.";
  showWarnings(warningsOf(bulletin));
  showScene({ time, systems: storms.map(asSystem), images: [], searched: coverage });
}

const warningsOf = ({ coverage }) => [...new Set(coverage.flatMap(({ warnings }) => warnings))];

function ageText(hours) {
  if (hours < 0) return "newest frame lies in the future";
  const age = hours < 2 ? `${Math.round(60 * hours)} min` : `${Math.round(hours)} h`;
  return `newest frame ${hours < 48 ? age : `${Math.floor(hours / 24)} days`} old`;
}

function asSystem(storm) {
  const { id, track, stage, motion, trend, confirmed, seen } = storm;
  const heading = motion && COMPASS[Math.round(motion.heading / 22.5) % COMPASS.length];
  const change = Math.round(trend);
  return {
    id,
    number: id,
    points: track,
    now: storm,
    isStorm: true,
    isUnseen: !seen,
    remarks: [
      ABSENCES[storm.unseen_because],
      stage === "precursor" && stage,
      !confirmed && "unconfirmed",
      ...flagsOf(storm),
    ],
    facts: [
      ["Moving", motion && `${heading} at ${Math.round(motion.speed_kmh)} km/h`],
      [
        "Wind in 6 h",
        trend != null && (change ? `${change > 0 ? "up" : "down"} ${Math.abs(change)} kt` : "steady"),
      ],
      ["First seen", timeText(storm.first_seen)],
      ["Last seen", timeText(storm.last_seen)],
    ],
  };
}

const eventText = ({ storm_id: id, kind, wind }) =>
  `Storm ${id} ${kind}${wind ? `, ${wind.toFixed(0)} kt` : ""}`;

function showEvents(events) {
  const items = events.toReversed().map((event) => {
    const when = element("small", {}, joined(timeText(event.time), placeText(event)));
    return element("li", { className: event.kind }, eventText(event), when);
  });
  byId("events").replaceChildren(...items);
  byId("no-events").hidden = events.length > 0;
}
