// Keeps in touch with the RTI: its status, how the run ended, and whether it still answers.

const POLL_MS = 1000;
// A large federation's status costs more to make, so it is asked for less often, and may take longer.
const POLL_MS_PER_FEDERATE = 0.2;
const PATIENCE_MS = 1400;
const PATIENCE_MS_PER_FEDERATE = 0.5;
// From this size on, the polls alone would be too slow to notice a silent RTI.
const MANY_FEDERATES = 200;
const LONGEST_REQUEST_MS = 30_000;
const TICK_MS = 200;

const sleep = (ms) => new Promise((resolve) => setTimeout(resolve, ms));
const ask = (path, method) =>
  fetch(path, { method, cache: "no-store", signal: AbortSignal.timeout(LONGEST_REQUEST_MS) });

async function fetchJson(path) {
  const response = await ask(path);
  if (!response.ok) throw new Error(response.statusText);
  return response.status === 204 ? null : response.json();
}

// Calls `onStatus(status, previous, wiring)` for each answer. `previous` is null for the first of a run, and `wiring`
// is there when the graph has changed. While no answer comes, calls `onSilence(ms)` with the age of the last.
export function follow({ onStatus, onSilence }) {
  let status = null;
  let graphVersion = null;
  let receivedAt = performance.now();
  let hasFailed = false;
  // For each open request, the time until it is late. That is counted in ticks, which a busy browser misses too.
  const deadlines = new Set();
  const size = () => status?.federates.length ?? 0;

  async function within(patienceMs, request) {
    const deadline = { leftMs: patienceMs };
    deadlines.add(deadline);
    try {
      return await request;
    } finally {
      deadlines.delete(deadline);
    }
  }

  // Another run may have taken over the port.
  const isOfSameRun = (latest) => latest.run_id === status?.run_id;

  function accept(latest, wiring) {
    const previous = isOfSameRun(latest) ? status : null;
    [status, receivedAt, hasFailed] = [latest, performance.now(), false];
    onStatus(latest, previous, wiring);
  }

  async function refresh() {
    const [before, patienceMs] = [status, PATIENCE_MS + PATIENCE_MS_PER_FEDERATE * size()];
    let latest, wiring;
    try {
      latest = await within(patienceMs, fetchJson("status.json"));
      const isRewired = !isOfSameRun(latest) || hasFailed || latest.graph_version !== graphVersion;
      if (isRewired) wiring = await within(patienceMs, fetchJson("graph.json"));
    } catch {
      hasFailed = true;
      return;
    }
    // The end may have come meanwhile.
    if (status !== before && !latest.end) return;
    graphVersion = wiring?.version ?? graphVersion;
    accept(latest, wiring);
  }

  async function poll() {
    for (;;) {
      if (!document.hidden || !status) await refresh();
      await sleep(POLL_MS + POLL_MS_PER_FEDERATE * size());
    }
  }

  // The port closes with the run, so one request is always open for the verdict.
  async function awaitEnd() {
    for (;;) {
      try {
        if (status?.end) await sleep(TICK_MS);
        else {
          const last = await fetchJson("end.json");
          if (last) accept(last);
        }
      } catch {
        await sleep(TICK_MS);
      }
    }
  }

  async function checkServer() {
    for (;;) {
      await sleep(POLL_MS);
      if (size() < MANY_FEDERATES || document.hidden || status.end) continue;
      await within(PATIENCE_MS, ask("./", "HEAD")).catch(() => (hasFailed = true));
    }
  }

  setInterval(() => {
    for (const deadline of deadlines) deadline.leftMs -= TICK_MS;
    const isLate = [...deadlines].some(({ leftMs }) => leftMs < 0);
    if ((hasFailed || isLate) && !status?.end) onSilence(performance.now() - receivedAt);
  }, TICK_MS);
  poll();
  awaitEnd();
  checkServer();
}
