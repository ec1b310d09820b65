#!/usr/bin/env bash
# Runs the analysers on the whole machine. analyser_harness.py checks what it leaves in $OUT.
set -euo pipefail
PATH=$PWD:$PATH

# usage: begin NAME COMMAND
begin() {
	local said=$OUT/analyse-$1.txt
	bash -c "exec $2" >"$said" 2>&1 </dev/null &
	watcher=$!
	until grep -qs 'weft: recording' "$said"; do
		kill -0 "$watcher" || { cat "$said"; exit 1; }
		sleep 0.1
	done
}

finish() {
	kill -TERM "$watcher"
	wait "$watcher"
}

# It wakes a real-time task, keeps another waiting, drops a packet and fails to open a file.
load() {
	./server starve
	chrt -f 95 sleep 0.01
	echo >/dev/udp/127.0.0.1/9
	cat /no/such 2>/dev/null || true
}

number=0
while read -r command; do
	begin $((number++)) "$command"
	load >/dev/null
	finish
done <commands

begin hog "weft multi-trace --json -e sched:sched_wakeup//key=pid/ -e sched:sched_switch//key=next_pid/ \
	--than 40ms --detail=samecpu"
victim=$(./server starve)
finish
echo "$victim" >>"$OUT/analyse-hog.txt"

mkfifo hold made
begin leak "weft kmemleak --json --alloc kmem:kmalloc --free kmem:kfree --order -g"
./server pipes 25 <hold >made &
exec 3>hold
read -r <made
finish
exec 3>&-
wait

closer=file_close_fd
[[ $(uname -r) == 6.1.* ]] && closer=close_fd
weft trace --json -o "$OUT/analyse-probes.txt" \
	-e "kprobe:$closer/arg1>1000/,kretprobe:__x64_sys_close/retval==-9/" ./server handoff >/dev/null

mountpoint -q /sys/kernel/debug || mount -t debugfs none /sys/kernel/debug
begin killed "weft top -e kprobe:vfs_read"
cp /sys/kernel/debug/kprobes/list "$OUT/analyse-while-alive.txt"
kill -KILL "$watcher"
wait "$watcher" || true
for _ in $(seq 100); do
	grep -q . /sys/kernel/debug/kprobes/list || break
	sleep 0.1
done
cp /sys/kernel/debug/kprobes/list "$OUT/analyse-after-kill.txt"
