#!/usr/bin/env bash
# Pushes three events to the host, each 0.3 s after the host asks for it. See guest_push.py.
set -euo pipefail

answer() {
	touch "$OUT/push-ready"
	for size in 101 102 103; do
		until [[ -e $OUT/ask-$size ]]; do sleep 0.1; done
		sleep 0.3
		truncate -s "$size" /tmp/answer
	done
}

export -f answer
modprobe virtio_console
until port=$(compgen -G '/dev/vport*'); do sleep 0.1; done
./weft trace -o /dev/null -e "syscall:ftruncate//push=\"$port\"/" -- timeout 120 bash -c answer
touch "$OUT/push-done"
