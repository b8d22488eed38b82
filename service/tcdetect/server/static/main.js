/** From a chosen file to a result, a readable problem, or a request for the key. */

import { byId } from "./dom.js";
import { showResult } from "./result.js";
import { detect, fetchSample, Problem } from "./service.js";

const NOTICES = ["progress", "problem", "key-form"];

let chosen = null; // a File, or "sample"
let running = null;
let key = ""; // kept in memory only
let optionsAreNew = false; // typed since the last file was sent

async function score(choice) {
  // Options that were meant for another file, or are out of sight, would misread this one.
  if (choice !== chosen && (!optionsAreNew || byId("options").hidden)) byId("options").reset();
  optionsAreNew = false;
  chosen = choice;
  byId("again").disabled = false;
  running?.abort();
  running = new AbortController();
  const { signal } = running;
  const synthetic = choice === "sample";
  const name = synthetic ? "the sample" : choice.name;
  const onProgress = (share) =>
    share < 1
      ? showProgress(`Sending ${name}: ${Math.floor(100 * share)}%`, share)
      : showProgress(`Scoring ${name}…`);
  showProgress(`Opening ${name}…`);
  byId("announcement").textContent = `Scoring ${name}`;
  try {
    const file = synthetic ? await fetchSample(signal) : choice;
    const answer = await detect(file, synthetic ? {} : readingOptions(), { key, signal, onProgress });
    await showResult(answer, { name: file.name, synthetic }, signal);
    showNotice(null);
  } catch (error) {
    if (signal.aborted) return;
    if (error.status === 401) askForKey();
    else showProblem(`Could not score ${name}`, error);
  }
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
  byId("problem-detail").textContent = problem.message.replace(/^upload /, "The file ");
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
  running?.abort();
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
byId("retry").onclick = () => score(chosen);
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
  score(chosen);
};
byId("cancel").onclick = () => {
  running.abort();
  showNotice(null);
  byId("announcement").textContent = "Cancelled";
  byId("choose").focus();
};

document.ondragover = (event) => {
  event.preventDefault();
  document.body.classList.toggle("dragging", event.dataTransfer.types.includes("Files"));
};
document.ondragleave = (event) => event.relatedTarget || document.body.classList.remove("dragging");
document.ondrop = onDrop;
