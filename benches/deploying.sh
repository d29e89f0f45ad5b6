#!/bin/bash
# Usage: benches/deploying.sh target/release/tagline
# Times the bank of 1,000, `check` on 10,000 federates, and 100 federations under `serve`.
set -euo pipefail
tagline=$(realpath "$1") examples=$(realpath "$(dirname "$0")/../config/examples")
folder=$(mktemp -d)
trap 'kill $(jobs -p) 2>/dev/null || true; rm -r "$folder"' EXIT
cd "$folder"

TIMEFORMAT='bank of 1,000: %R s'
time "$tagline" run "$examples/bank.toml" --set log_level=warn

{
    printf '[federation]\nname = "ring"\n'
    for i in $(seq 0 9999); do
        printf '[[federate]]\nname = "f%d"\ncommand = ["sh"]\n' "$i"
        printf '[[connection]]\nfrom = "f%d.out"\nto = "f%d.in"\nafter = "1 ms"\n' "$i" $(((i + 1) % 10000))
    done
} >ring.toml
TIMEFORMAT='check on 10,000: %R s'
time "$tagline" check ring.toml

# Each federation is the sensor pipeline, for 10 s of real time. Ten sensors are killed once all are running.
sed 's/period_ms = 1, report_every = 1000/period_ms = 20, report_every = 5/' "$examples/sensors.toml" >sensors.toml
"$tagline" run sensors.toml 2>/dev/null | sed 's/^logger | //' >expected
for i in $(seq 100); do sed "s/^name = \"sensors\"/name = \"s$i\"/" sensors.toml >"$i.toml"; done
"$tagline" serve [0-9]*.toml --port 0 --set pacing=real-time 2>log &
server=$!
await_lines() { until [ "$(grep -c "$2" log)" -ge "$1" ]; do kill -0 $server; sleep 0.05; done; }
await_lines 1 'listening on'
TAGLINE_FEDERATE_RTI=$(grep -o '127.0.0.1:[0-9]*' log)
export TAGLINE_FEDERATE_RTI TAGLINE_FEDERATE_PARAMETERS='{"period_ms": 20, "report_every": 5, "weight": 0.5}'
TIMEFORMAT='100 federations: %R s'
time {
    sensors=()
    for name in logger filter sensor; do
        for i in $(seq 100); do
            TAGLINE_FEDERATE_FEDERATION=s$i TAGLINE_FEDERATE_NAME=$name "$tagline" example $name >"$name$i" 2>&1 &
            sensors[i]=$!
            disown
        done
    done
    await_lines 100 'starting 3 federates'
    echo "running at once: $((100 - $(grep -c 'run 1 ' log || true)))"
    kill -KILL "${sensors[@]: -10}"
    await_lines 100 'run 1 '
}
correct=$(for i in $(seq 90); do if cmp -s expected "logger$i"; then echo; fi; done | wc -l)
echo "completed: $(grep -c 'run 1 completed' log), failed: $(grep -c 'run 1 failed' log)," \
    "with the $(wc -l <expected) expected lines: $correct"
grep 'Threads\|VmHWM' "/proc/$server/status" || true
