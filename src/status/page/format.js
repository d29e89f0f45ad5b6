// Numbers, tags and states as the page words them.

const UNITS = [
  [3600e9, "h"],
  [60e9, "min"],
  [1e9, "s"],
  [1e6, "ms"],
  [1e3, "µs"],
  [1, "ns"],
];
const LAST_MICROSTEP = 2 ** 32 - 1;
const CAUSES = {
  silent: "slow or silent",
  missing_absent: "owes an ABS",
  not_reading: "not reading",
  not_joined: "not joined",
  sync_point: "not at point",
  stop_vote: "owes a vote",
  endless_iteration: "iterates forever",
  reconnecting: "reconnecting",
};
const REASONS = {
  absent: "for a message or an ABS",
  backlog: "for room",
  start: "to start",
  vote: "for its vote",
  sync_point: "at a synchronisation point",
};
const VERDICT_TONES = { completed: "running", failed: "lost", interrupted: "holding" };
const compact = new Intl.NumberFormat("en", { notation: "compact", maximumSignificantDigits: 3 });

export const count = (number) => compact.format(number);

export function span(ns, digits = 3, units = UNITS) {
  if (ns === 0) return "0";
  const [size, symbol] = units.find(([size]) => Math.abs(ns) >= size) ?? units.at(-1);
  return `${Number((ns / size).toPrecision(digits))} ${symbol}`;
}

// The age of old data, which need not tick faster than seconds.
export const age = (ms) => span(Math.max(1, Math.floor(ms / 1000)) * 1e9, 2);

let unit = "ns";

// HLA federations count ticks, or have float time.
export const useUnit = (name, showsTicksAsNs) => (unit = showsTicksAsNs ? "ns" : name);

export function logicalTime(time) {
  if (unit === "ns") return span(time, 9, UNITS.slice(2));
  return unit === "ticks" && time >= 10_000 ? `${time.toLocaleString("en")} ticks` : String(time);
}

export function tag(value) {
  if (!Array.isArray(value)) return value ?? "";
  const [ns, microstep] = value;
  // This is how "everything before the next instant" is written. A very large time has lost its last digit.
  const isJustBefore = ns % 10 === 9 || ns > Number.MAX_SAFE_INTEGER;
  if (microstep === LAST_MICROSTEP && isJustBefore) return `< ${logicalTime(ns + 1)}`;
  // An instant's last microsteps are counted from its end.
  const beforeEnd = LAST_MICROSTEP - microstep;
  if (beforeEnd < 1000) return `${logicalTime(ns)} · end${beforeEnd ? ` − ${beforeEnd}` : ""}`;
  return microstep ? `${logicalTime(ns)} · ${microstep}` : logicalTime(ns);
}

export function delay(value) {
  if (value[0] === 0) return value[1] ? "1 microstep" : "";
  return tag(value);
}

export function lag(ms) {
  if (ms === undefined) return "";
  return ms < 0 ? `${span(-ms * 1e6)} ahead` : span(ms * 1e6);
}

export const name = (federate) => federate.name ?? `federate ${federate.id}`;

export function lastSent({ signal, tag: sentTag, ago_ms: agoMs }, ageMs) {
  const ago = ageMs ? age(agoMs + ageMs) : span(Math.max(1, agoMs) * 1e6, 2);
  return `${`${signal} ${tag(sentTag)}`.trim()}, ${ago} ago`;
}

export function wait({ reason, tag: wanted }, on) {
  const what = REASONS[reason] ?? (wanted === "forever" ? "for input" : `to reach ${tag(wanted)}`);
  return `waits on ${name(on)}, ${what}`;
}

// The colour class of the run, and a word or two for it.
export function stage(status) {
  const [first] = status.blockers;
  if (status.end) return [VERDICT_TONES[status.end.verdict], status.end.verdict];
  if (status.lost.length) return ["lost", `${status.stalled ? "stalled" : status.stage}, ${status.lost.length} lost`];
  if (status.stalled) return ["stalled", "stalled"];
  if (first?.unusual) return ["holding", first.cause === "reconnecting" ? "reconnecting" : "held up"];
  if (status.stage !== "running") return ["waiting", status.stage];
  const unsure = status.not_known.length;
  return unsure ? ["unknown", `running, ${unsure} not known`] : ["running", "running"];
}

// The same for a federate. `blocker` is there only if it is notable.
export function condition(federate, blocker, isNotKnown) {
  if (federate.state === "lost") return ["lost", "lost"];
  if (blocker && !blocker.certain && blocker.cause !== "not_joined") return ["holding", "may be stuck"];
  if (blocker) return [blocker.stalled ? "stalled" : "holding", CAUSES[blocker.cause]];
  if (federate.held_up) return ["waiting", "held up"];
  if (isNotKnown) return ["unknown", "not known"];
  if (federate.state === "gone") return ["absent", "finished"];
  return [federate.state === "running" ? "running" : "absent", federate.state];
}

// The same once the run has ended.
export function lastCondition(federate, wasAwaited) {
  if (federate.state === "lost") return ["lost", "lost"];
  if (wasAwaited) return ["stalled", "was waited for"];
  return ["absent", { gone: "finished", missing: "never joined", away: "away" }[federate.state] ?? "did not finish"];
}
