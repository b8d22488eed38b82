/** The tables of storms and precursors. A system keeps its row, so that clicks and focus outlast a step. */

import { byId, element } from "./dom.js";
import { counted, joined, placeText, windText } from "./text.js";

export function showTables(systems, selected, palette, onChoose) {
  const focused = document.activeElement.closest("tbody tr")?.systemId;
  const isHeld = ({ id, now }) => !now && (id === selected || id === focused);
  const storms = systems.filter((system) => system.isStorm || (system.number && isHeld(system)));
  const precursors = systems.filter((system) => (system.now || isHeld(system)) && !storms.includes(system));
  storms.sort((a, b) => a.number - b.number);
  precursors.sort((a, b) => (b.now?.probability ?? 0) - (a.now?.probability ?? 0));

  fill(byId("cyclones"), storms, selected, onChoose, (button, { number, now, remarks }) => {
    Object.assign(button, { textContent: number, ariaLabel: `Show storm ${number} on the map` });
    button.style.setProperty("--grade", now ? palette.grades[now.grade].colour : "var(--rule)");
    const cells = now ? [placeText(now), windText(now, palette), now.cyclone_probability?.toFixed(2)] : [];
    return [cells, joined(...remarks)];
  });
  fill(byId("precursors"), precursors, selected, onChoose, (button, { now, remarks }, index) => {
    Object.assign(button, { textContent: index + 1, ariaLabel: `Show precursor ${index + 1} on the map` });
    return [now ? [placeText(now), now.probability.toFixed(2)] : [], joined(...remarks)];
  });
  byId("no-cyclones").hidden = storms.length > 0;
  const present = precursors.filter(({ now }) => now);
  byId("precursor-count").textContent = counted(present.length, "possible precursor");

  // A row that changes its place or its table loses the focus.
  const rows = [...document.querySelectorAll("tbody tr")];
  const button = rows.find(({ systemId }) => systemId === focused)?.querySelector("button");
  button?.focus({ preventScroll: true });
}

/** `describe` labels a row's button, and gives its other cells and a remark to go under the first of them. */
function fill(body, systems, selected, onChoose, describe) {
  const rows = new Map([...body.rows].map((row) => [row.systemId, row]));
  for (const [id, row] of rows) if (!systems.some((system) => system.id === id)) row.remove();
  systems.forEach((system, index) => {
    const row = rows.get(system.id) ?? newRow(body, system.id, onChoose);
    if (body.rows[index] !== row) body.insertBefore(row, body.rows[index] ?? null);
    const [texts, remark] = describe(row.querySelector("button"), system, index);
    row.querySelectorAll("span").forEach((cell, column) => (cell.textContent = texts[column] ?? ""));
    row.querySelector("small").textContent = remark;
    row.ariaCurrent = system.id === selected;
  });
}

function newRow(body, systemId, onChoose) {
  const others = body.parentElement.tHead.rows[0].cells.length - 2;
  return element(
    "tr",
    { systemId, onclick: () => onChoose(systemId) },
    element("td", {}, element("button", {})),
    element("td", {}, element("span", {}), element("small", {})),
    ...Array.from({ length: others }, () => element("td", {}, element("span", {}))),
  );
}
