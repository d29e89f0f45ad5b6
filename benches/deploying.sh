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

# Each federation is the control loop in real time, at a step of 1 ms, for 5 s.
for i in $(seq 100); do sed "s/^name = \"control\"/name = \"c$i\"/" "$examples/control.toml" >"c$i.toml"; done
"$tagline" serve c*.toml --port 0 --set stop_after=5s 2>log &
server=$!
await_lines() { until [ "$(grep -c "$2" log)" -ge "$1" ]; do sleep 0.05; done; }
await_lines 1 'listening on'
TAGLINE_FEDERATE_RTI=$(grep -o '127.0.0.1:[0-9]*' log)
export TAGLINE_FEDERATE_RTI TAGLINE_FEDERATE_PARAMETERS='{"target": 100, "proportional": 20, "integral": 40}'
TIMEFORMAT='100 federations: %R s'
time {
    motors=()
    for i in $(seq 100); do
        for name in controller motor; do
            TAGLINE_FEDERATE_FEDERATION=c$i TAGLINE_FEDERATE_NAME=$name "$tagline" example $name >"$name$i.out" 2>&1 &
        done
        motors+=($!)
        disown
    done
    await_lines 100 'starting 2 federates'
    kill -KILL "${motors[@]: -10}"
    await_lines 100 'run 1 '
}
echo "completed: $(grep -c 'run 1 completed' log), failed: $(grep -c 'run 1 failed' log)"
cat motor*.out | sort | uniq -c
grep 'Threads\|VmHWM' "/proc/$server/status" || true
