// Polls the RTI and fills in the page. Whatever the RTI sends is only ever set as text.

import * as format from "./format.js";
import { Graph, colour, freshPen } from "./graph.js";

const POLL_MS = 1000;
// A large federation's status costs more to make, so it is asked for less often.
const POLL_MS_PER_FEDERATE = 0.2;
const HISTORY_LENGTH = 60;
const MOST_ROWS = 100;
const REASONS = {
  absent: "for an ABS",
  backlog: "for room",
  start: "to start",
  vote: "for its vote",
  sync_point: "at a point",
};

const byId = (id) => document.getElementById(id);
const history = [];
let status = null;
let graphVersion = null;

const graph = new Graph(byId("graph"), { onChoose: (federate) => choose(federate?.id ?? null), onHover: showTip });

function element(kind, content, className) {
  const made = document.createElement(kind);
  if (className) made.className = className;
  made.append(...[content].flat());
  return made;
}

function showTerms(id, terms) {
  byId(id).replaceChildren(
    ...terms.map(([term, value]) => element("div", [element("dt", term), element("dd", value)])),
  );
}

function choose(id) {
  graph.chosen = id;
  graph.draw();
  showRows();
}

function showTip(federate, { offsetX, offsetY }) {
  const tip = Object.assign(byId("tip"), { hidden: !federate });
  if (!federate) return;
  tip.textContent = `${format.name(federate)}: ${federate.words}${federate.waits ? ` on ${awaited(federate)}` : ""}`;
  tip.style.left = `${Math.max(0, Math.min(offsetX + 12, byId("graph").clientWidth - tip.offsetWidth))}px`;
  tip.style.top = `${offsetY + 14}px`;
}

function awaited({ waits }) {
  if (!waits) return "";
  const what = REASONS[waits.reason] ?? (waits.tag === "forever" ? "for input" : `to reach ${format.tag(waits.tag)}`);
  return `${format.name(status.federates[waits.on])}, ${what}`;
}

function row(federate) {
  const { id, next, granted, provisional, completed, last_sent: sent } = federate;
  const cells = [
    String(id),
    format.name(federate),
    element("span", federate.words, `pill ${federate.tone}`),
    format.tag(next),
    provisional ? `PTAG ${format.tag(provisional)}` : format.tag(granted),
    format.tag(completed),
    format.lag(federate.lag_ms),
    sent
      ? `${sent.signal} ${format.tag(sent.tag)}`.trim() + `, ${format.span(Math.max(1, sent.ago_ms) * 1e6, 2)} ago`
      : "",
    awaited(federate),
  ];
  const made = element(
    "tr",
    cells.map((cell) => element("td", cell)),
    id === graph.chosen ? "chosen" : "",
  );
  // A click would be lost if the rows were replaced in the middle of it.
  made.onpointerdown = () => {
    graph.reveal(id);
    choose(id);
  };
  return made;
}

function showRows() {
  if (!status) return;
  const wanted = byId("search").value.trim().toLowerCase();
  const matches = (federate) => String(federate.id) === wanted || format.name(federate).toLowerCase().includes(wanted);
  const found = status.federates.filter(matches);
  // Rows that all fit keep their places, unless something is wrong.
  const leads = ({ id, tone }) =>
    (found.length > MOST_ROWS && (id === graph.chosen || tone === "holding")) ||
    (status.stalled && (tone === "stalled" || tone === "waiting"));
  const first = found
    .filter(leads)
    .sort((a, b) => (b.id === graph.chosen) - (a.id === graph.chosen) || a.rank - b.rank);
  const shown = [...first, ...found.filter((federate) => !leads(federate))].slice(0, MOST_ROWS);
  byId("rows").replaceChildren(...shown.map(row));
  const total = status.federates.length.toLocaleString("en");
  byId("count").textContent = shown.length < status.federates.length ? `${shown.length} of ${total}` : total;
}

function showRates(previous) {
  const seconds = (status.uptime_ms - (previous?.uptime_ms ?? 0)) / 1000 || 1;
  const rates = Object.entries(status.signals).map(([signal, sum]) => [
    signal,
    (sum - (previous?.signals[signal] ?? 0)) / seconds,
  ]);
  showTerms(
    "rates",
    rates.map(([signal, rate]) => [signal, format.count(Math.round(rate * 10) / 10)]),
  );
  if (previous) history.push(rates.reduce((sum, [, rate]) => sum + rate, 0));
  history.splice(0, history.length - HISTORY_LENGTH);

  const { clientWidth, clientHeight } = byId("history");
  const [pen, step, most] = [freshPen(byId("history")), clientWidth / HISTORY_LENGTH, Math.max(1, ...history)];
  pen.fillStyle = colour("line");
  pen.fillRect(0, clientHeight - 1, clientWidth, 1);
  pen.fillStyle = colour("waiting");
  history.forEach((rate, place) => {
    pen.fillRect(
      clientWidth - (history.length - place) * step,
      clientHeight - 1,
      step - 1,
      (-rate / most) * (clientHeight - 1),
    );
  });
}

function showVerdict(tone, stage, [verdict, ...reasons]) {
  Object.assign(byId("stage"), { textContent: stage, className: `pill ${tone}` });
  byId("why").className = `card ${tone}`;
  byId("verdict").textContent = verdict;
  byId("reasons").replaceChildren(...reasons.map((reason) => element("p", reason)));
  document.title = `Tagline: ${stage}`;
}

function show(previous) {
  format.useUnit(status.time_unit);
  const blockers = new Map(status.blockers.map((blocker, rank) => [blocker.id, { ...blocker, rank }]));
  for (const federate of status.federates) {
    [federate.tone, federate.words] = format.condition(federate, blockers.get(federate.id));
    federate.rank = blockers.get(federate.id)?.rank ?? blockers.size;
  }
  const tone = status.stalled ? "stalled" : status.stage === "running" ? "running" : "waiting";
  showVerdict(tone, status.stalled ? "stalled" : status.stage, status.explanation);
  const running = status.federates.filter(({ state }) => state === "running");
  const worstLag = running.reduce(
    (worst, { lag_ms: lag }) => (worst === undefined || lag > worst ? lag : worst),
    undefined,
  );
  showTerms("figures", [
    ["Logical time", status.logical_time === null ? "–" : format.logicalTime(status.logical_time)],
    ["Worst lag", format.lag(worstLag) || "–"],
    ["Running", `${running.length.toLocaleString("en")} of ${status.federates.length.toLocaleString("en")}`],
    ["Uptime", format.span(status.uptime_ms * 1e6)],
  ]);
  showRates(previous);
  showRows();
}

function arrowsOfWaits() {
  const waits = status.federates.flatMap(({ waits }) => waits ?? []);
  return waits.map(({ on, id, delay }) => [on, id, delay ?? [0, 0]]);
}

async function fetchJson(path) {
  const response = await fetch(path);
  if (!response.ok) throw new Error(response.statusText);
  return response.json();
}

async function refresh() {
  let latest, wiring;
  try {
    latest = await fetchJson("status.json");
    // Another run may have taken over the port.
    if (latest.uptime_ms < status?.uptime_ms) status = null;
    const hasGrown = latest.federates.length !== status?.federates.length;
    if (hasGrown || latest.graph_version !== graphVersion) wiring = await fetchJson("graph.json");
  } catch {
    document.body.className = "offline";
    graphVersion = null;
    return showVerdict("absent", "no answer", [
      "The RTI does not answer.",
      "The run may be over. This is how it last stood.",
    ]);
  }
  const previous = status;
  [status, document.body.className] = [latest, ""];
  show(previous);
  graph.federates = status.federates;
  if (wiring) {
    graphVersion = wiring.version;
    graph.rewire(status.federates.length, wiring);
  }
  // An HLA federation declares no connections, so its arrows are the present waits.
  if (status.time_unit !== "ns") graph.connections = arrowsOfWaits();
  graph.draw();
}

byId("search").oninput = showRows;
byId("zoom-in").onclick = () => graph.zoom(1.6);
byId("zoom-out").onclick = () => graph.zoom(1 / 1.6);
byId("fit").onclick = () => graph.fit();

async function poll() {
  if (!document.hidden || !status) await refresh();
  setTimeout(poll, POLL_MS + POLL_MS_PER_FEDERATE * (status?.federates.length ?? 0));
}
poll();
