/** From a chosen file or feed to a result, a readable problem, or a request for the key. */

import { announce, byId } from "./dom.js";
import { watchFeed } from "./feed.js";
import { showResult } from "./result.js";
import { detect, fetchSample, Problem } from "./service.js";
import { counted } from "./text.js";

const NOTICES = ["progress", "problem", "key-form"];

let chosen = null; // a File, or "sample"
let running = null;
let again; // repeats what was last asked for
let key = ""; // kept in memory only
let optionsAreNew = false; // typed since the last file was sent

async function score(choice) {
  // Options that were meant for another file, or are out of sight, would misread this one.
  if (choice !== chosen && (!optionsAreNew || byId("options").hidden)) byId("options").reset();
  optionsAreNew = false;
  chosen = choice;
  byId("again").disabled = false;
  again = () => score(choice);
  const synthetic = choice === "sample";
  const name = synthetic ? "the sample" : choice.name;
  const onSent = (share) =>
    share < 1
      ? showProgress(`Sending ${name}: ${Math.floor(100 * share)}%`, share)
      : showProgress(`Scoring ${name}…`);
  const onScored = (done, all) =>
    showProgress(`Scoring ${name}: ${done} of ${counted(all, "frame")}`, done / all);
  await attempt(`Opening ${name}…`, `Could not score ${name}`, async (signal) => {
    announce(`Scoring ${name}`);
    const file = synthetic ? await fetchSample(signal) : choice;
    const answer = await detect(file, synthetic ? {} : readingOptions(), { key, signal, onSent, onScored });
    await showResult(answer, { name: file.name, synthetic }, signal);
    history.replaceState(null, "", location.pathname);
    return `Scored ${name}`;
  });
}

async function watch(wanted) {
  again = () => watch(wanted);
  await attempt("Opening the feed…", "Could not open the feed", async (signal) => {
    const feed = await watchFeed(wanted, { key, signal });
    history.replaceState(null, "", `#${new URLSearchParams({ feed })}`);
    return `Watching ${feed}`;
  });
}

/** One piece of work at a time. It says what it has done. */
async function attempt(doing, failure, work) {
  stop();
  running = new AbortController();
  const { signal } = running;
  showProgress(doing);
  try {
    announce(`${await work(signal)}: ${byId("summary").textContent}`);
    showNotice(null);
  } catch (error) {
    if (signal.aborted) return;
    announce("");
    if (error.status === 401) askForKey();
    else showProblem(failure, error);
  }
}

function stop() {
  running?.abort();
  // A feed that is no longer followed must not stay up, as if it were.
  if (document.body.dataset.shows !== "feed") return;
  byId("result").hidden = true;
  delete document.body.dataset.shows;
}

function readingOptions() {
  const options = [...new FormData(byId("options"))].map(([name, value]) => [name, value.trim()]);
  return Object.fromEntries(options.filter(([, value]) => value));
}

function showNotice(shown) {
  for (const id of NOTICES) byId(id).hidden = id !== shown;
}

function showProgress(text, share) {
  byId("progress-text").textContent = text;
  if (share === undefined) byId("progress-bar").removeAttribute("value");
  else byId("progress-bar").value = share;
  showNotice("progress");
}

function showProblem(title, problem) {
  byId("problem-title").textContent = title;
  byId("problem-detail").textContent = problem.message;
  byId("retry").hidden = !problem.passing;
  if (problem.options?.length) showOptions(true);
  showNotice("problem");
  byId("problem").scrollIntoView({ block: "nearest" });
}

function askForKey() {
  byId("key-reason").textContent = key
    ? "That key was not accepted. Check it with whoever runs this service."
    : "This service needs an API key. The page forgets it when you close or reload it.";
  showNotice("key-form");
  byId("key").focus();
}

function showOptions(shown) {
  byId("options").hidden = !shown;
  byId("show-options").ariaExpanded = shown;
}

function onDrop(event) {
  event.preventDefault();
  document.body.classList.remove("dragging");
  const { files, items } = event.dataTransfer;
  if (files.length === 0) return;
  if (files.length === 1 && !items[0].webkitGetAsEntry()?.isDirectory) return score(files[0]);
  stop();
  const advice =
    "This page scores one file at a time. For folders and Zarr stores, use the command tcdetect score.";
  showProblem("Drop a single file", new Problem(advice, 400));
}

byId("choose").onclick = () => byId("file").click();
byId("file").onchange = ({ target }) => {
  if (target.files.length) score(target.files[0]);
  // Otherwise choosing the same file again would change nothing.
  target.value = "";
};
byId("sample").onclick = () => score("sample");
byId("retry").onclick = () => again();
byId("watch").onclick = () => watch();
byId("feed").onchange = ({ target }) => watch(target.value);
byId("show-options").onclick = () => showOptions(byId("options").hidden);
byId("options").oninput = () => (optionsAreNew = true);
byId("options").onsubmit = (event) => {
  event.preventDefault();
  score(chosen);
};
byId("key-form").onsubmit = (event) => {
  event.preventDefault();
  key = byId("key").value.trim();
  event.target.reset();
  again();
};
byId("cancel").onclick = () => {
  stop();
  showNotice(null);
  announce("Cancelled");
  byId("choose").focus();
};

document.ondragover = (event) => {
  event.preventDefault();
  document.body.classList.toggle("dragging", event.dataTransfer.types.includes("Files"));
};
document.ondragleave = (event) => event.relatedTarget || document.body.classList.remove("dragging");
document.ondrop = onDrop;

const linkedFeed = () => new URLSearchParams(location.hash.slice(1)).get("feed");
window.onhashchange = () => linkedFeed() && watch(linkedFeed());
window.onhashchange();
