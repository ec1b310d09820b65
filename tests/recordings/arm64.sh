#!/usr/bin/env bash
# How arm64.weft was made, beside tests/programs/aarch64/own_layouts, built for arm64 with -O1:
# tests/tools/in-guest -m arm64 -o OUT -- bash CHECKOUT/tests/recordings/arm64.sh
set -euo pipefail
PATH=$(dirname "$0")/../../build-arm64:$PATH

mkdir /tmp/fixture
cp own_layouts /tmp/fixture
cd /tmp/fixture
echo arm >/proc/sys/kernel/hostname
weft record -d calls -P . -E raw_syscalls:sys_enter ./own_layouts >/dev/null
cp calls "$OUT/arm64.weft"
