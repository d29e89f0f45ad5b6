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
  sync_point: "not at the point",
  stop_vote: "owes a vote",
  endless_iteration: "iterates without end",
};
const compact = new Intl.NumberFormat("en", { notation: "compact", maximumSignificantDigits: 3 });

export const count = (number) => compact.format(number);

export function span(ns, digits = 3, units = UNITS) {
  if (ns === 0) return "0";
  const [size, symbol] = units.find(([size]) => Math.abs(ns) >= size) ?? units.at(-1);
  return `${Number((ns / size).toPrecision(digits))} ${symbol}`;
}

let unit = "ns";

// HLA federations count ticks.
export const useUnit = (name) => (unit = name);
export const logicalTime = (time) => (unit === "ns" ? span(time, 9, UNITS.slice(2)) : String(time));

export function tag(value) {
  if (!Array.isArray(value)) return value ?? "";
  const [ns, microstep] = value;
  // This is how "everything before the next instant" is written.
  if (microstep === LAST_MICROSTEP) return `< ${logicalTime(ns + 1)}`;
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

// The colour class of a federate, and a word or two for it.
export function condition(federate, blocker) {
  if (blocker?.cause === "real_time" && federate.state === "running") return ["running", "on time"];
  if (blocker?.stalled) return ["stalled", CAUSES[blocker.cause]];
  if (blocker?.cause in CAUSES) return ["holding", blocker.cause === "silent" ? "holds others" : CAUSES[blocker.cause]];
  if (federate.waits) return ["waiting", "waiting"];
  return [federate.state === "running" ? "running" : "absent", federate.state];
}
