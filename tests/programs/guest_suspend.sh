#!/usr/bin/env bash
# Records suspends.c. See test_suspend.py.
# The guest's shared folders do not survive a suspend. So this runs from memory, attaches the folder
# for results anew, and powers off by itself.
set -euo pipefail

mount -t tmpfs tmpfs /mnt
mkdir /mnt/{dev,proc,sys,tmp,out}
cp weft suspends /bin/busybox /mnt
ldd weft suspends | grep -o '/[^ ]*' | sort -u | xargs cp --parents -t /mnt
for folder in dev proc sys; do mount --rbind "/$folder" "/mnt/$folder"; done
for tag in /sys/bus/virtio/devices/*/mount_tag; do
	[[ $(tr -d '\0' <"$tag") != out ]] || device=$(basename "$(dirname "$(realpath "${tag%/*}")")")
done
umount "$OUT"
echo "$device" >/sys/bus/pci/drivers/virtio-pci/unbind
# The kernel measures a suspend in whole seconds, and may take a shorter one for none.
echo 3 >/sys/module/suspend/parameters/pm_test_delay

exec chroot /mnt /busybox sh -c "
	./weft profile -e cpu-clock:u -k boottime --call-graph no -F 200 -d tmp/samples.data -- \
		./weft record --no-event --no-libcall -P beat --clock boot -d tmp/weft.data ./suspends \
		>tmp/stamps 2>tmp/log
	echo \$? >tmp/status
	echo $device >/sys/bus/pci/drivers/virtio-pci/bind
	/busybox mount -t 9p -o trans=virtio,version=9p2000.L,msize=524288 out /out
	/busybox cp tmp/* /out
	/busybox umount /out
	/busybox poweroff -f -n" </dev/null &>/dev/ttyS0
