#!/usr/bin/env bash
# Runs in the guest, and traces the kernel's functions. test_kernel_graph.py checks what it leaves in $OUT.
set -euo pipefail
tracing=/sys/kernel/tracing

state() {
	(cd $tracing && ls instances && tail -n 50 current_tracer tracing_on trace_clock max_graph_depth set_ftrace_pid \
		set_ftrace_filter set_ftrace_notrace set_graph_function set_graph_notrace options/{function-fork,overwrite}) >"$OUT/$1.state"
}

record() {
	local name=$1
	shift
	./weft record -d "$OUT/$name" "$@" 2>"$OUT/$name.txt"
}

# Another user's settings, which must come back.
echo 7 >$tracing/max_graph_depth
echo vfs_read >$tracing/set_graph_notrace
echo global >$tracing/trace_clock
state before

record one -k --no-event ./tree thread
record deep -K 3 -E sched:sched_switch -E 'sched:sched_process_e*@kernel' ./sleeper
record filtered -K 2 -F '^__x64_sys_getpi.$@kernel' -N __task_pid_nr_ns@kernel -N slow ./tree
record patched --no-event -K 3 -P '^__x64_sys_getp@kernel' -P __task_pid_nr_ns@kernel -U __x64_sys_getpid@kernel ./tree thread
if record unpatched -P no_such_function@kernel ./tree; then exit 1; fi
record overflow -K 20 --no-event --kernel-buffer 4K sh -c "kill -STOP \$PPID; echo /usr/*/* >/dev/null; kill -CONT \$PPID"
./weft --list-event >"$OUT/events.txt"
state after

mkfifo input output
./weft record -k -d killed sh -c 'echo; read -r line' <input >output &
recorder=$!
exec 3>input 4<output
read -r <&4
state during
if ./weft record -k true 2>"$OUT/busy.txt"; then exit 1; fi
kill -KILL $recorder
wait $recorder || true
record repair --no-event true
state repaired
exec 3>&-

# uftrace finds tracefs only on a shared mount. It leaves its own settings behind.
mount --make-rshared /
timeout -s KILL 120 uftrace record -k --no-event -d roaming ./tree
# uftrace's own views can nest wrongly once a task changes CPU, so the run they judge stays on one.
timeout -s KILL 120 taskset -c 0 uftrace record -k --no-event -d theirs ./tree
uftrace replay -d theirs -F main >"$OUT/theirs.replay"
uftrace report -d theirs -F main -s func >"$OUT/theirs.report"
cp -r theirs roaming "$OUT/"
