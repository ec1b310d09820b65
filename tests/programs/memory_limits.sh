#!/usr/bin/env bash
# Runs in the guest, for test_memory_limits.py. Each case leaves its results in $OUT/NAME.*.
set -u
echo +memory >/sys/fs/cgroup/cgroup.subtree_control

# usage: limited NAME   The limit is on the parent of the cgroup that the processes are in.
limited() {
	group=/sys/fs/cgroup/$1
	mkdir -p "$group/inner"
	echo 96M >"$group/memory.max"
}

inside() {
	echo "$BASHPID" >"$group/inner/cgroup.procs"
	exec "$@"
}

note_kills() {
	grep '^oom_kill ' "$group/memory.events" >"$OUT/$1.kills"
}

limited attach
mkfifo go said notices
inside ./near_limit "$group" 4 <go >said &
program=$!
exec 3>go 4<said
read -r <&4
./weft record --no-event --overhead none --on-full wait -d "$OUT/attach.data" -p "$program" 2>notices &
exec 5<notices
read -r <&5
echo >&3
cat <&4 >"$OUT/attach.out"
wait
note_kills attach
cat "$group/inner/cgroup.procs" >"$OUT/attach.left"

limited launch
(inside ./weft record --overhead none -d "$OUT/launch.data" ./near_limit "$group" 12) >"$OUT/launch.out"
note_kills launch

# The recording goes to the guest's own memory, and would take all that is spare.
limited tmpfs
(inside ./weft record --no-event --overhead none -d /dev/shm/data ./near_limit "$group" 4) >"$OUT/tmpfs.out" 2>"$OUT/tmpfs.err"
note_kills tmpfs

# The program needs what the recorder has, and what the kernel frees as soon as that is killed.
limited greedy
(inside ./weft record -d "$OUT/greedy.data" ./near_limit "$group" -2) | cat >"$OUT/greedy.out"
note_kills greedy

# QEMU runs one CPU at a time. While the program spins on one, each interrupt from the other waits
# for its turn, and closing weft's BPF programs can take longer than the OOM killer waits.
one_cpu=(taskset -c 0)

# The program needs what the kernel is slow to free. Its own stacks and tables take 1 of the 2 MB.
limited alone
(inside "${one_cpu[@]}" ./weft record -d "$OUT/alone.data" ./near_limit "$group" 2 alone) | cat >"$OUT/alone.out"

# The OOM killer counts a file that another cgroup pays for, so the program looks larger than the limit.
limited mapped
head -c 24M /dev/zero >/dev/shm/file
(inside "${one_cpu[@]}" ./weft record -d "$OUT/mapped.data" ./near_limit "$group" 2 alone /dev/shm/file) | cat >"$OUT/mapped.out"

# The program does not fit even alone. It is killed as it would be untraced, and nothing stays behind.
limited excess
(inside ./weft record -d "$OUT/excess.data" ./near_limit "$group" -4 alone) | cat >"$OUT/excess.out"
for _ in {1..100}; do
	grep -q 'populated 1' "$group/cgroup.events" || break
	sleep 0.1
done
cat "$group/inner/cgroup.procs" >"$OUT/excess.left"

# The program comes near the limit, so weft gives up BPF and records only calls.
limited short
(inside ./weft record --overhead none -d "$OUT/short.data" ./near_limit "$group" 6) >"$OUT/short.out"
note_kills short
