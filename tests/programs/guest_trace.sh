#!/usr/bin/env bash
# Runs in the guest, and traces the whole of it. guest_trace.py checks what it leaves in $OUT.
set -euo pipefail
cgroups=/sys/fs/cgroup
tracers=()

# usage: watch NAME [OPTION...]
watch() {
	local name=$1
	shift
	mkfifo "$name.notices"
	./weft trace -o "$OUT/$name.txt" "$@" 2>"$name.notices" &
	tracers+=($!)
	exec {notices}<"$name.notices"
	read -r -u "$notices" said
	[[ $said == "weft: recording" ]] || { echo "$said" && exit 1; }
}

# usage: mark NAME [PREFIX...]. It makes a chdir that fails, and then ends under that name.
mark() {
	"${@:2}" sh -c "cd /$1 2>/dev/null; printf $1 >/proc/self/comm"
}

inside() {
	(echo $BASHPID >"$cgroups/$1/cgroup.procs" && "${@:2}")
}

mkdir -p $cgroups/a/below $cgroups/b
mkfifo early
taskset -c 0 sh -c 'read -r line; cd /early 2>/dev/null; :' <early &
early=$!
exec {release}>early

watch all -e chdir
watch cpu -a -C 1 -e chdir
watch user -u nobody -e chdir
watch each -G a -e chdir,sched:sched_process_exit -G b
watch after -a -e sched:sched_process_exit -G $cgroups/b -e chdir --filter-pids $early
watch sums -s -e chdir

taskset -p -c 0 $$ >/dev/null
echo >&"$release"
wait $early
mark plain
mark pinned taskset -c 1
mark nobody setpriv --reuid=65534 --regid=65534 --clear-groups
mark in-a inside a/below
mark in-b inside b
kill -TERM "${tracers[@]}"
wait "${tracers[@]}"
taskset -p -c 0,1 $$ >/dev/null

if ./weft trace -G absent 2>"$OUT/absent.txt"; then exit 1; fi
# Once a line has passed through the readers, they have their own names.
# shellcheck disable=SC2094
{
	echo ready
	until [[ -s piped ]]; do sleep 0.05; done
	exec ./weft trace -a sleep 0.5 2>&1
} | tee /dev/null | cat >piped
cp piped "$OUT/piped.txt"
script -qec "./weft trace --color=no -a -e write,read,sched:sched_switch sleep 0.5" /dev/null >"$OUT/terminal.txt"

./weft trace -o "$OUT/decoded.txt" ./decoded >"$OUT/expected.txt"
./weft trace -o "$OUT/counted.txt" -e faults sh -c './stacks & ./stacks & ./stacks & wait' >/dev/null
./weft trace -o "$OUT/stacks.txt" -F min --sched --max-stack 3 -e getppid,openat --filter 'ret > 9 || filename ~ *.cache' ./stacks
