#!/usr/bin/env bash
# How the recordings in release-1.0/ were made, as root: bash tests/recordings/release-1.0.sh
# They stand for what release 1.0 writes, so a later weft must never replace them.
set -euo pipefail
if [[ ${1:-} != apart ]]; then
	exec unshare --uts --net bash "$0" apart
fi

saved=$PWD/tests/recordings/release-1.0 work=/tmp/release
trap 'rm -r $work' EXIT
mkdir -p $work "$saved"
tests/tools/in-guest -k 6.12 -o "$saved" -- bash tests/recordings/every-kind.sh
cp -r build/weft tests/programs/* $work
cd $work
PATH=$PWD:$PATH
ip link set lo up
gcc -w -g watched.c -o watched
gcc -w -DLIBRARY -shared -fpic watched.c -o library.so
gcc -w -O1 hot.c -o hot
gcc -w -pg -g tree.c -o tree
go build -trimpath -o shop go/shop.go
cat >threads.py <<'PYTHON'
import socket, threading, time
def count():
    end = time.thread_time() + 0.02
    while time.thread_time() < end:
        pass
def ask():
    with socket.create_connection(("127.0.0.1", 6379)) as server:
        server.sendall(b"*3\r\n$5\r\nBLPOP\r\n$1\r\nq\r\n$3\r\n0.1\r\n")
        server.recv(100)
threading.Thread(target=count).start()
count()
ask()
PYTHON

# usage: attached NAME PID COMMAND... It records with the options in the array of that name.
attached() {
	local name=$1 pid=$2
	coproc weft record -d "$name" -p "$pid" "${options[@]}" 2>&1
	read -r _ <&"${COPROC[0]}"
	"${@:3}" >/dev/null
	kill -TERM "$COPROC_PID"
	wait "$COPROC_PID"
}

hostname watched
weft record -d variables --no-event -W var:level -T step@callsite ./watched ./library.so
hostname budget
weft record -d dropped --no-event --overhead 0.1% -D 1 ./hot 300 >/dev/null || true
weft record -d summed --overhead 0.1% dd if=/dev/zero of=/dev/null bs=1 count=20000
hostname redis
redis-server --save '' >/dev/null &
redis=$!
sleep 1
options=(--overhead 0.1%)
attached busy $redis redis-benchmark -q -t get -n 5000
hostname python
weft record -d python.weft -P py:__main__ /usr/bin/python3 -I -S threads.py
kill $redis
hostname go
./shop 8080 &
shop=$!
sleep 1
options=(-P '^main\.')
attached go.weft $shop curl -s 127.0.0.1:8080/reserve
kill $shop
hostname flight
weft record -d saved --no-event --flight 1s --save-on func:twig --max-saves 1 ./tree

# Only a large recording gets summaries, so gdb answers for the two checks of its size.
# shellcheck disable=SC2016
gdb -batch -ex 'break read_summarise' -ex run -ex 'break stat' -ex continue -ex finish \
	-ex 'set var file.st_size = 1 << 30' -ex delete -ex 'break summaries_are_worthwhile' -ex continue \
	-ex 'set var $pc = *(long *)$sp, $sp += 8, $rax = 1' -ex delete -ex continue \
	--args weft merge variables dropped summed busy python.weft go.weft saved -o services.weft
cp services.weft "$saved"
