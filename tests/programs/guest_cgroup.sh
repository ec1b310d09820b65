#!/usr/bin/env bash
# Runs in the guest. Each argument is a command of weft that ends with its output. It watches a
# cgroup with one family in it from the start, one that joins below it later, and one outside.
set -euo pipefail
group=/sys/fs/cgroup/watched
# The kernel gives cgroups their perf_event controller only once the root has enabled another.
echo +pids >/sys/fs/cgroup/cgroup.subtree_control
mkdir -p $group/below

# usage: begin NAME CGROUP
begin() {
	mkfifo "$1.in"
	(echo $BASHPID >"$2/cgroup.procs" && exec ./family) <>"$1.in" >"$1.out" &
	until grep -qs ready "$1.out"; do sleep 0.05; done
}

round() {
	printf x >"$1.in"
	until grep -q "done" "$1.out"; do sleep 0.05; done
}

# usage: work NAME. Keeps only the output of the last round.
work() {
	truncate -s 0 "$1.out"
	round "$1"
	tr -d '\0' <"$1.out" | grep -v "done"
}

begin early $group
begin outside /sys/fs/cgroup
begin late /sys/fs/cgroup
mapfile -t late < <(pgrep -x family | tail -n 3)

move_late() {
	for pid in "${late[@]}"; do echo "$pid" >"$1/cgroup.procs"; done
}

for command; do
	read -r -a words <<<"${command//\$OUT/$OUT}"
	rm -f log
	./weft "${words[@]}" -G watched 2>log &
	until grep -qs "weft: recording$" log; do
		kill -0 $! || { cat log && exit 1; }
		sleep 0.05
	done
	move_late $group/below
	work outside >/dev/null
	work early >"${words[-1]}.pids"
	sleep 2
	work late >>"${words[-1]}.pids"
	kill -INT $!
	wait $!
	move_late /sys/fs/cgroup
done
