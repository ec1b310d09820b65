#!/usr/bin/env bash
# Runs the profilers that need the whole machine. test_profilers.py checks what it leaves in $OUT.
set -euo pipefail
watchers=()

# usage: begin NAME WORD...
begin() {
	local said=$OUT/$1
	./weft "$2" --json -o "$said" "${@:3}" 2>"$said.notices" </dev/null &
	watchers+=($!)
	until grep -qs 'weft: recording' "$said.notices"; do
		kill -0 $! || { cat "$said.notices"; exit 1; }
		sleep 0.1
	done
}

finish() {
	kill -TERM "${watchers[@]}"
	for watcher in "${watchers[@]}"; do
		wait "$watcher"
	done
	watchers=()
}

modprobe kvm_amd
modprobe null_blk irqmode=2 completion_nsec=20000000 queue_mode=2 gb=1

begin task-state task-state --filter 'nap*' --perins --than 90ms -g
begin oncpu oncpu -C 1 --prio 0-99 -i 0
begin rundelay rundelay -e 'sched:sched_wakeup*,sched:sched_switch' -e sched:sched_switch \
	--filter victim --than 100ms --detail=samecpu
begin sched-migrate sched-migrate --filter 'comm == "hopper"' -i 0 --detail
# The recorder leaves out its own switches, so it stays off the program's CPU.
taskset -c 0 ./weft trace record -a -e 'sched:sched_switch,sched:sched_wakeup*' -o "$OUT/machine.data" \
	taskset -c 1 ./profiled states 5 >"$OUT/states"
./profiled starve 200 >"$OUT/starve"
./profiled hop 30
cat /sys/devices/system/cpu/cpu0/cache/index[23]/shared_cpu_list >"$OUT/caches"
finish

begin hrtimer hrtimer -e 'sched:sched_switch,syscall:chdir/filename == "/no/such"/alias=asks/' -C 1 --period 20ms \
	'sched_switch == 0 || asks > 0' -g
begin irq-off irq-off --period 10ms --than 120ms -g
begin breakpoint breakpoint "0x$(awk '$3 == "pid_max" { print $1 }' /proc/kallsyms)/4" -g
taskset -c 1 chrt -f 50 ./profiled burn 400 >"$OUT/burn"
taskset -c 1 ./profiled ask 500
taskset -c 0 ./irqs_off irqs_off.o
echo 31337 >/proc/sys/kernel/pid_max
finish

# Another task reads from the same disk first. weft ends with its target.
mkfifo go ready
WAIT=1 ./profiled disk 12 /dev/nullb0 <go >ready &
reader=$!
exec 3>go
read -r <ready
begin blktrace blktrace -d /dev/nullb0 -i 0 --than 15ms -p "$reader"
./profiled disk 7 /dev/nullb0
echo >&3
wait "$reader" "${watchers[@]}"

./weft kvm-exit --json -o "$OUT/kvm-exit" -i 0 --than 60ms ./profiled guest 100
./weft percpu-stat --json -o "$OUT/percpu-stat" -i 0 --syscalls -a taskset -c 1 ./profiled ask 5000
