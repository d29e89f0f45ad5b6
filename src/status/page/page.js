// Fills in the page. Whatever the RTI sends is only ever set as text.

import { follow } from "./client.js";
import * as format from "./format.js";
import { Graph, colour, freshPen } from "./graph.js";
import { Table, setText } from "./table.js";

const HISTORY_LENGTH = 60;

const byId = (id) => document.getElementById(id);
const pastRates = [];
let status = null;
// Zero while the RTI answers.
let ageMs = 0;
// The address holds the choice, so that it survives a reload.
let chosen = /^#\d+$/.test(location.hash) ? Number(location.hash.slice(1)) : null;

const graph = new Graph(byId("graph"), {
  onChoose(federate) {
    choose(federate?.id ?? null);
    table.reveal(chosen);
  },
  onHover: showTip,
});
const table = new Table(byId("table"), {
  onChoose(id) {
    choose(id);
    if (id !== null) graph.reveal(id);
  },
});
graph.chosen = chosen;

// Gives `parent` one child for each value, and keeps those that it has.
function fillChildren(parent, values, make, fill) {
  while (parent.children.length > values.length) parent.lastElementChild.remove();
  values.forEach((value, place) => fill(parent.children[place] ?? parent.appendChild(make()), value));
}

function showTerms(id, terms) {
  const make = () => {
    const pair = document.createElement("div");
    pair.append(document.createElement("dt"), document.createElement("dd"));
    return pair;
  };
  fillChildren(byId(id), terms, make, (pair, texts) => texts.forEach((text, i) => setText(pair.children[i], text)));
}

function choose(id) {
  chosen = graph.chosen = id;
  history.replaceState(null, "", id === null ? location.pathname : `#${id}`);
  graph.draw();
  showRows();
}

function showTip(federate, { offsetX, offsetY }) {
  const tip = Object.assign(byId("tip"), { hidden: !federate });
  if (!federate) return;
  tip.textContent = [`${format.name(federate)}: ${federate.words}`, federate.note].join("\n").trim();
  tip.style.left = `${Math.max(0, Math.min(offsetX + 12, byId("graph").clientWidth - tip.offsetWidth))}px`;
  tip.style.top = `${Math.max(0, Math.min(offsetY + 14, byId("graph").clientHeight - tip.offsetHeight))}px`;
}

function showRows() {
  if (!status) return;
  const shown = table.show(status.federates, { chosen, wanted: byId("search").value.trim().toLowerCase(), ageMs });
  const total = status.federates.length.toLocaleString("en");
  setText(byId("count"), shown < status.federates.length ? `${shown} of ${total}` : total);
}

function showRates(previous) {
  const seconds = (status.uptime_ms - (previous?.uptime_ms ?? 0)) / 1000 || 1;
  const rate = (signal, sum) => (sum - (previous?.signals[signal] ?? 0)) / seconds;
  const rates = Object.entries(status.signals).map(([signal, sum]) => [signal, status.end ? sum : rate(signal, sum)]);
  setText(byId("rates-title"), status.end ? "Signals in all" : "Signals per second");
  showTerms(
    "rates",
    rates.map(([signal, rate]) => [signal, format.count(Math.round(rate * 10) / 10)]),
  );
  if (!previous) pastRates.length = 0;
  else if (!status.end) pastRates.push(rates.reduce((sum, [, rate]) => sum + rate, 0));
  pastRates.splice(0, pastRates.length - HISTORY_LENGTH);

  const { clientWidth, clientHeight } = byId("history");
  const [pen, step, most] = [freshPen(byId("history")), clientWidth / HISTORY_LENGTH, Math.max(1, ...pastRates)];
  pen.fillStyle = colour("line");
  pen.fillRect(0, clientHeight - 1, clientWidth, 1);
  pen.fillStyle = colour("waiting");
  pastRates.forEach((rate, place) => {
    const left = clientWidth - (pastRates.length - place) * step;
    pen.fillRect(left, clientHeight - 1, step - 1, (-rate / most) * (clientHeight - 1));
  });
}

function showVerdict([tone, stage], [verdict, ...reasons]) {
  setText(byId("stage"), stage);
  byId("stage").className = `pill ${tone}`;
  byId("why").className = `card ${tone}`;
  setText(byId("verdict"), verdict);
  fillChildren(byId("reasons"), reasons, () => document.createElement("p"), setText);
  document.title = `Tagline: ${stage}`;
}

function showFigures() {
  const running = status.federates.filter(({ state }) => state === "running");
  const lags = running.map(({ lag_ms: lag }) => lag).filter((lag) => lag !== undefined);
  const worstLag = lags.length ? lags.reduce((worst, lag) => Math.max(worst, lag)) : undefined;
  const share = (count) => `${count.toLocaleString("en")} of ${status.federates.length.toLocaleString("en")}`;
  const time = status.logical_time === null ? "–" : format.logicalTime(status.logical_time);
  const uptime = format.span(status.uptime_ms * 1e6);
  if (ageMs) {
    const age = format.age(ageMs);
    showTerms("figures", [["Logical time", time], ["Worst lag", "not known"], ["Running", "not known"], ["Age of data", age]]);
  } else if (status.end) {
    const finished = status.federates.filter(({ state }) => state === "gone").length;
    const lost = share(status.lost.length);
    showTerms("figures", [["Final time", time], ["Lost", lost], ["Finished", share(finished)], ["Took", uptime]]);
  } else {
    // One that is out of sight may be further behind than any other.
    const lag = status.not_known.length && !(worstLag > 0) ? "not known" : format.lag(worstLag) || "–";
    showTerms("figures", [["Logical time", time], ["Worst lag", lag], ["Running", share(running.length)], ["Uptime", uptime]]);
  }
}

// Gives each federate its `tone`, `words`, `note` and `rank`.
function judgeFederates(previous) {
  const ranked = (list) => new Map(list.map((item, rank) => [item.id, { ...item, rank }]));
  const [losses, blockers] = [ranked(status.lost), ranked(status.blockers.filter(({ notable }) => notable))];
  const [notKnown, awaited] = [new Set(status.not_known), new Set(status.end?.awaited)];
  for (const federate of status.federates) {
    const { id, waits } = federate;
    const [loss, blocker] = [losses.get(id), blockers.get(id)];
    [federate.tone, federate.words] = status.end
      ? format.lastCondition(federate, awaited.has(id))
      : format.condition(federate, blocker, notKnown.has(id));
    federate.rank = (loss ?? blocker)?.rank ?? 0;
    federate.hasLeft = Boolean(status.end) || ["gone", "lost"].includes(federate.state);
    // Waits that pass between two polls would only flicker.
    const lasts = waits && JSON.stringify(waits) === JSON.stringify(previous?.federates[id]?.waits);
    federate.showsWait = Boolean(federate.held_up || lasts);
    federate.note = loss?.reason ?? (federate.showsWait ? format.wait(waits, status.federates[waits.on]) : "");
  }
}

function onStatus(latest, previous, wiring) {
  [status, ageMs] = [latest, 0];
  format.useUnit(status.time_unit, status.shows_ticks_as_ns);
  judgeFederates(previous);
  showVerdict(format.stage(status), status.explanation);
  showFigures();
  showRates(previous);
  showRows();
  if (!previous) graph.forget();
  graph.update(status.federates, wiring);
  // An HLA federation declares no connections, so its arrows are the present waits.
  if (status.time_unit !== "ns") {
    const waits = status.federates.flatMap(({ waits, showsWait }) => (showsWait ? waits : []));
    graph.connections = waits.map(({ on, id, delay }) => [on, id, delay ?? [0, 0]]);
  }
  graph.draw();
  if (!previous && status.federates[chosen]) {
    graph.reveal(chosen);
    table.reveal(chosen);
  }
}

function onSilence(ms) {
  const wasAnswering = !ageMs;
  ageMs = ms;
  const sentences = [
    "No answer from the RTI.",
    "It may be stopped, killed or cut off. Whether the run goes on, or how it ended, is not known.",
  ];
  if (status) sentences.push(`This page is ${format.age(ms)} old. The RTI last said:`, ...status.explanation);
  showVerdict(["unknown", "no answer"], sentences);
  if (!status) return;
  if (wasAnswering) {
    for (const federate of status.federates.filter(({ hasLeft }) => !hasLeft)) {
      Object.assign(federate, { tone: "unknown", words: "not known", note: "", showsWait: false });
    }
    for (const rate of byId("rates").querySelectorAll("dd")) setText(rate, "–");
    graph.draw();
  }
  showFigures();
  showRows();
}

byId("search").oninput = showRows;
byId("zoom-in").onclick = () => graph.zoomIn();
byId("zoom-out").onclick = () => graph.zoomOut();
byId("fit").onclick = () => graph.fit();
follow({ onStatus, onSilence });
