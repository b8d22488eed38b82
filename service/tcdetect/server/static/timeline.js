/** The slider and buttons that step through time. */

import { byId } from "./dom.js";

const FRAME_MILLISECONDS = 400;
const slider = byId("time");

let listener, timer;

export function onTimeChange(callback) {
  listener = callback;
}

export function resetTimeline(steps) {
  pause();
  slider.max = steps - 1;
  slider.value = 0;
  byId("timeline").hidden = steps < 2;
  showCount();
}

const steps = () => Number(slider.max) + 1;

function showCount() {
  byId("step-count").textContent = `${slider.valueAsNumber + 1} / ${steps()}`;
}

function move(by) {
  slider.value = (slider.valueAsNumber + by + steps()) % steps();
  showCount();
  listener();
}

function pause() {
  clearInterval(timer);
  timer = null;
  byId("play").textContent = "Play";
}

function play() {
  timer = setInterval(move, FRAME_MILLISECONDS, 1);
  byId("play").textContent = "Pause";
}

function stepByHand(by) {
  pause();
  move(by);
}

slider.oninput = () => stepByHand(0);
byId("earlier").onclick = () => stepByHand(-1);
byId("later").onclick = () => stepByHand(1);
byId("play").onclick = () => (timer ? pause() : play());
