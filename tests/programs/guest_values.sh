#!/usr/bin/env bash
# Wakers, and the ways to move bytes over a socket. guest_values.py checks what it leaves in $OUT.
set -euo pipefail

# usage: carry NAME [COMMAND]
carry() {
	./weft collect carriers.toml -o carriers.perfetto --data "$OUT/$1.data" -- \
		sh -c "xargs ./carriers <ways.txt && ${2:-true}" 2>"$OUT/$1.txt"
}

carry carriers ./wakers

# Without ftrace no fexit program runs, and Linux 6.1 has nothing else for nettrack.
if [[ -d /sys/kernel/tracing/events/sock/sock_recv_length ]]; then
	echo 0 >/proc/sys/kernel/ftrace_enabled
	carry carriers-without-fexit
	echo 1 >/proc/sys/kernel/ftrace_enabled
fi
