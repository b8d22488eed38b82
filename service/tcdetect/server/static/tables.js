/** The tables of cyclones and precursors. Choosing a row shows it on the map. */

import { byId, element } from "./dom.js";
import { counted, placeText, windText } from "./text.js";

const tableRows = new Map();

export function showTables(cyclones, precursors, palette, onChoose) {
  function tableRow(row, index, ...cells) {
    const button = element(
      "button",
      { ariaLabel: `Show ${row.stage} ${index + 1} on the map` },
      String(index + 1),
    );
    button.style.setProperty("--grade", palette.grades[row.grade].colour);
    const contents = [button, placeText(row), ...cells].map((cell) => element("td", {}, cell));
    tableRows.set(row, element("tr", { onclick: () => onChoose(row) }, ...contents));
    return tableRows.get(row);
  }

  tableRows.clear();
  byId("cyclones").replaceChildren(
    ...cyclones.map((row, index) =>
      tableRow(row, index, windText(row, palette), row.cyclone_probability.toFixed(2)),
    ),
  );
  byId("precursors").replaceChildren(
    ...precursors.map((row, index) => tableRow(row, index, row.probability.toFixed(2))),
  );
  byId("no-cyclones").hidden = cyclones.length > 0;
  byId("precursor-count").textContent = counted(precursors.length, "possible precursor");
}

export function markSelected(selected) {
  for (const [row, tableRow] of tableRows) tableRow.ariaCurrent = row === selected;
  const details = tableRows.get(selected)?.closest("details");
  if (details) details.open = true;
}
