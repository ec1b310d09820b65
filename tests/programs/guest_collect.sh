#!/usr/bin/env bash
# Runs the collector on the whole machine. guest_collect.py checks what it leaves in $OUT.
set -euo pipefail

# usage: begin NAME WEFT_ARGUMENT...
begin() {
	name=$1
	shift
	./weft "$@" 2>"$name.txt" &
	watcher=$!
	until grep -qs 'weft: recording' "$name.txt"; do
		kill -0 "$watcher" || { cat "$name.txt"; exit 1; }
		sleep 0.1
	done
}

finish() {
	kill -TERM "$watcher"
	wait "$watcher"
	cp "$name".* "$OUT"
}

disk_load() {
	fio --name=job --thread --direct=1 --output-format=json --output="$OUT/$1.json" "${@:2}"
}

modprobe null_blk irqmode=2 completion_nsec=20000000 queue_mode=2 gb=1
begin everything collect everything.toml -o everything.perfetto --data everything.data
/usr/bin/time -f '%U %S' -o "$OUT/split.txt" ./split 500 naps >/dev/null
dd if=/dev/urandom of=/dev/null bs=1M count=32 status=none
disk_load vda --filename=/dev/vda --rw=randrw --bs=16k --io_size=2m --ioengine=libaio --iodepth=4
finish

begin filtered collect filtered.toml -o filtered.perfetto
./network >"$OUT/network.txt"
cp network unwanted
./unwanted >/dev/null
disk_load null --filename=/dev/nullb0 --rw=read --bs=4k --io_size=160k
dd if=/dev/vda of=/dev/null iflag=direct count=1 status=none
finish

./weft collect spliced.toml -o "$OUT/spliced.perfetto" -- \
	sh -c './spliced splice; ./spliced sendfile' >"$OUT/spliced.txt" 2>&1
./weft collect flushes.toml -o flushes.perfetto --data "$OUT/flushes.data" -- \
	fio --name=job --thread --direct=1 --output-format=json --output="$OUT/flushes.json" \
	--filename=/dev/vda --rw=write --bs=4k --size=80k --fsync=1
./weft stat -C 1 -x, -e cpu-clock -o "$OUT/whole_cpu.txt" taskset -c 0 sleep 1

./weft profile -a -F 199 -d "$OUT/machine.data" ./split 500 >/dev/null

# It was there before weft, and it is gone before weft reads its first sample.
mkfifo go
cp /bin/bash elder
./elder -c 'exec 3<go; read -ru3; for ((i = 0; i < 20000; i++)); do :; done' &
elder=$!
echo "$elder" >"$OUT/elder.txt"
exec 3>go
begin behind profile -a -F 99 -d behind.data
kill -STOP "$watcher"
echo >&3
exec 3>&-
wait "$elder"
kill -CONT "$watcher"
finish

./weft stat -a -x, -e syscalls:sys_enter_getppid -o "$OUT/stat.txt" ./syscalls 77
