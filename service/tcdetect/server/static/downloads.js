import { element } from "./dom.js";

const RELEASE_MILLISECONDS = 60_000;

export function saveMaps(base64, name) {
  const text = atob(base64);
  const bytes = new Uint8Array(text.length).map((_, index) => text.charCodeAt(index));
  save(new Blob([bytes], { type: "application/x-netcdf" }), name);
}

/** A last column spells out the grade, since a CSV file has no other place for a key. */
export function saveTable(columns, records, { grades }, name) {
  const rows = [
    [...columns, "grade_meaning"],
    ...records.map((row) => [...columns.map((column) => cell(row[column])), grades[row.grade].meaning]),
  ];
  save(
    new Blob(
      rows.map((row) => `${row.join(",")}\n`),
      { type: "text/csv" },
    ),
    name,
  );
}

function cell(value) {
  if (typeof value !== "string") return value;
  // A member's name comes from the file, and a spreadsheet must not run it as a formula.
  const defused = value.replace(/^[=+\-@\t\r]/, "'$&");
  return /[",\r\n]/.test(defused) ? `"${defused.replaceAll('"', '""')}"` : defused;
}

function save(blob, name) {
  const href = URL.createObjectURL(blob);
  element("a", { href, download: name }).click();
  setTimeout(URL.revokeObjectURL, RELEASE_MILLISECONDS, href);
}
