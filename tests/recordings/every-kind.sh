#!/usr/bin/env bash
# How every-kind.weft was made: tests/tools/in-guest -k 6.12 -o OUT -- bash tests/recordings/every-kind.sh
# That file stands for format version 1 as it was released, so a later weft must never replace it.
set -euo pipefail

mkdir /tmp/fixture
cp -r build/weft build/libweft/libweft.a libweft/include/weft.h tests/programs/* /tmp/fixture
cd /tmp/fixture
PATH=$PWD:$PATH
gcc -w -pg -g tree.c -o tree
gcc -w -O1 probes.c -o probes
gcc -w -O1 endings.c -o endings
gcc -w -O1 -I. spans.c libweft.a -o spans
printf '[bpf.cpu_util]\n[bpf.block_io]\ntimeline = true\n' >config.toml

# No emulated CPU records branches, so this writes a perf.data with one sample that has two.
/usr/bin/python3 - <<'PYTHON'
import struct
attr = struct.pack("<IIQQQ", 1, 128, 0, 1000, 1 | 2 | 4 | 256 | 2048).ljust(144, b"\0")
body = struct.pack("<QIIQQQ6Q", 0x1000, 7, 7, 10**9, 1000, 2, 0x1010, 0x2000, 1, 0x2010, 0x1020, 2)
sample = struct.pack("<IHH", 9, 2, 8 + len(body)) + body
header = b"PERFILE2" + struct.pack("<6Q", 104, 144, 104, 144, 248, len(sample))
open("branches", "wb").write(header.ljust(104, b"\0") + attr + sample)
PYTHON

hostname calls
weft record -d calls -a -F slow -T leaf@read=page-fault -W cpu ./tree thread
hostname kernel
weft record -d kernel --no-event -k -F twig ./tree
hostname probes
weft record -d sdt --no-event -E 'shop:.*' -E sched:sched_process_exit ./probes
hostname spans
weft record -d spans.weft --no-event --no-libcall ./spans kinds
hostname crash
weft record -d crash --no-event --no-libcall --flight 5s --max-stack 1 ./endings segv || true
hostname disk
weft record -d disk --no-calls --config config.toml -F nothing \
	dd if=/dev/zero of=/dev/vda bs=4k count=2 oflag=direct
hostname samples
weft profile -d samples -F 50 ./tree
hostname faults
weft trace record -o faults -F all -e exit_group -N 3 -g ./endings segv || true
hostname signal
weft trace record -o signal -e signals ./endings segv || true
hostname sums
weft trace record -o sums -s -e getpid ./tree
weft merge calls kernel sdt spans.weft crash disk samples faults signal sums branches \
	-o "$OUT/every-kind.weft"
