#!/bin/bash
# Usage: watch.sh ROLE COMMAND...
# Runs the command, and appends its start and its end to the file `events` beside this script.
# Job control makes this shell the leader of a process group, and signals go to the whole group.
folder=${0%/*} role=$1
shift
# Caught, not ignored, so that the command still gets them and this shell lives to report.
trap : HUP INT TERM
echo "started $role $$" >>"$folder/events" || exit
# Looked for after the line above is written, so that no process starts unseen as the run ends.
[ -e "$folder/stopping" ] && exit 143
# The shell's own notice of a fatal signal would quote the command.
{ "$@" 2>&9 9>&-; } 9>&2 2>/dev/null
status=$?
LC_ALL=C
times >"$folder/times-$role"
echo "ended $role $status" >>"$folder/events"
exit $status
