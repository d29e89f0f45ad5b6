// The table of federates. Rows and texts are kept while they stay the same, and so are the focus and selected text.

import * as format from "./format.js";

const MOST_ROWS = 100;
// Lost federates come first, then those that hold others up, then those that they hold up.
const ORDER = { lost: 0, stalled: 1, holding: 1, waiting: 2 };
const gravity = ({ tone }) => ORDER[tone] ?? 3;

export function setText(element, text) {
  if (element.textContent !== text) element.textContent = text;
}

export class Table {
  #body;
  #titles;
  #onChoose;
  // By federate id.
  #rows = new Map();

  constructor(table, { onChoose }) {
    this.#body = table.tBodies[0];
    this.#titles = [...table.tHead.rows[0].cells].map((cell) => cell.textContent);
    this.#onChoose = onChoose;
    this.#body.onkeydown = (event) => this.#handleKey(event);
  }

  // Returns how many of the federates it shows. `ageMs` is the age of what is known of them.
  show(federates, { chosen, wanted, ageMs }) {
    const matches = (federate) => String(federate.id) === wanted || format.name(federate).toLowerCase().includes(wanted);
    const found = federates.filter(matches).sort((a, b) => gravity(a) - gravity(b) || a.rank - b.rank);
    const shown = found.slice(0, MOST_ROWS);
    if (federates[chosen] && !shown.includes(federates[chosen])) shown.push(federates[chosen]);

    const focused = this.#body.contains(document.activeElement) ? document.activeElement : null;
    const rows = new Map(shown.map((it) => [it.id, this.#rows.get(it.id) ?? this.#newRow(it)]));
    for (const [id, row] of this.#rows) if (!rows.has(id)) row.remove();
    this.#rows = rows;
    const tabStop = focused?.isConnected ? focused : (rows.get(chosen) ?? rows.values().next().value);
    shown.forEach((federate, place) => {
      const row = rows.get(federate.id);
      if (this.#body.rows[place] !== row) this.#body.insertBefore(row, this.#body.rows[place] ?? null);
      row.tabIndex = row === tabStop ? 0 : -1;
      row.ariaSelected = federate.id === chosen;
      fill(row, federate, ageMs);
    });
    if (focused && document.activeElement !== focused) tabStop?.focus({ preventScroll: true });
    return shown.length;
  }

  // Scrolls the table, and not the page, to a federate's row.
  reveal(id) {
    const [row, frame] = [this.#rows.get(id), this.#body.closest(".scroll")];
    if (!row) return;
    const [inner, outer] = [row.getBoundingClientRect(), frame.getBoundingClientRect()];
    const top = outer.top + frame.querySelector("thead").offsetHeight;
    if (inner.top < top || inner.bottom > outer.bottom) frame.scrollTop += inner.top - top;
  }

  #newRow(federate) {
    const { id } = federate;
    const row = document.createElement("tr");
    row.dataset.id = id;
    for (const title of this.#titles) row.insertCell().dataset.title = title;
    row.cells[2].append(document.createElement("span"));
    row.cells[1].append(...breakable(format.name(federate)));
    row.onclick = () => this.#onChoose(id);
    return row;
  }

  #handleKey(event) {
    const row = event.target.closest("tr");
    const next = {
      ArrowDown: row.nextElementSibling,
      ArrowUp: row.previousElementSibling,
      Home: this.#body.firstElementChild,
      End: this.#body.lastElementChild,
    }[event.key];
    if (next) {
      [row.tabIndex, next.tabIndex] = [-1, 0];
      next.focus();
    } else if (event.key === "Enter" || event.key === " ") this.#onChoose(Number(row.dataset.id));
    else if (event.key === "Escape") this.#onChoose(null);
    else if (next === undefined) return;
    event.preventDefault();
  }
}

// A long name wraps between its words, and not inside a bank's index.
const breakable = (name) => name.split(/(?<=[_.])|(?=\[)/).flatMap((part) => [part, document.createElement("wbr")]);

function fill(row, federate, ageMs) {
  const { id, next, granted, provisional, completed, last_sent: sent } = federate;
  const texts = [
    String(id),
    format.name(federate),
    federate.words,
    federate.hasLeft ? "" : format.tag(next),
    provisional ? `PTAG ${format.tag(provisional)}` : format.tag(granted),
    format.tag(completed),
    ageMs ? "" : format.lag(federate.lag_ms),
    sent ? format.lastSent(sent, ageMs) : "",
    federate.note,
  ];
  const pill = row.cells[2].firstElementChild;
  texts.forEach((text, column) => setText(column === 2 ? pill : row.cells[column], text));
  pill.className = `pill ${federate.tone}`;
}
