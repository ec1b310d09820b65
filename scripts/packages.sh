# shellcheck shell=bash
# The Debian packages that each script needs, and the way to install those that are missing.

build_tools=(build-essential clang meson ninja-build pkgconf python3)
build_libraries=(
	libbpf-dev libdw-dev libelf-dev libiberty-dev liblzma-dev libtomlplusplus-dev libtraceevent-dev
	libxxhash-dev libzstd-dev zlib1g-dev libsqlite3-dev libcurl4-openssl-dev nettle-dev
	libdebuginfod-dev libevent-dev libluajit-5.1-dev libncurses-dev libpython3-dev
)
build_packages=("${build_tools[@]}" "${build_libraries[@]}")
[[ $HOSTTYPE != x86_64 ]] || build_packages+=(libzydis-dev)
# What the tests run on arm64, in the guest or not.
# shellcheck disable=SC2034
arm64_test_packages=(gdb git lua5.4 perl python3 python3-pytest redis-server redis-tools sqlite3 strace uftrace)

as_root() {
	if ((EUID == 0)); then "$@"; else sudo "$@"; fi
}

install_packages() (
	# Debian's packages ask this file whether they may start their services.
	policy=/usr/sbin/policy-rc.d
	missing=()
	for package; do
		[[ $(dpkg-query -W -f '${db:Status-Status}' "$package" 2>/dev/null) == installed ]] || missing+=("$package")
	done
	((${#missing[@]})) || return 0
	if [[ ! -e $policy ]]; then
		trap 'as_root rm -f "$policy"' EXIT
		printf '#!/bin/sh\nexit 101\n' | as_root install -m 755 /dev/stdin "$policy"
	fi
	echo "Installing ${missing[*]}" >&2
	as_root apt-get -qq update
	as_root env DEBIAN_FRONTEND=noninteractive apt-get -qq install --no-install-recommends "${missing[@]}" >/dev/null
)

# Unpacks or installs a Debian system, from the mirror and with the settings that apt has here.
# usage: bootstrap_debian [MMDEBSTRAP_OPTION...] SUITE DIRECTORY
bootstrap_debian() {
	local settings=() file
	install_packages mmdebstrap
	while read -r file; do
		settings+=(--aptopt="$file")
	done < <(grep -rli 'acquire::' /etc/apt/apt.conf.d)
	[[ $(debian_mirror) ]] || as_root apt-get -qq update
	mmdebstrap "${settings[@]}" "$@" "$(debian_mirror)"
}

debian_mirror() {
	# shellcheck disable=SC2016
	apt-get indextargets --format '$(REPO_URI)' 'Origin: Debian' 'Label: Debian' | sed -n 1p
}

# usage: build_in DIRECTORY [MESON_OPTION...]
build_in() {
	if [[ ! -f $1/build.ninja ]]; then
		meson setup "$@" >/dev/null
	elif (($# > 1)); then
		meson setup --reconfigure "$@" >/dev/null
	fi
	ninja -C "$1" --quiet
}

# Prints meson's description of a cross build. Each compiler is a list of quoted words.
# usage: arm64_cross_file ROOT C_COMPILER CXX_COMPILER
arm64_cross_file() {
	echo "[host_machine]
system = 'linux'
cpu_family = 'aarch64'
cpu = 'aarch64'
endian = 'little'

[binaries]
c = [$2]
cpp = [$3]
ar = 'llvm-ar'
objcopy = 'llvm-objcopy'
strip = 'llvm-strip'
pkgconfig = 'pkgconf'
exe_wrapper = ['qemu-aarch64', '-L', '$1']

[properties]
sys_root = '$1'
pkg_config_libdir = ['$1/usr/lib/aarch64-linux-gnu/pkgconfig', '$1/usr/share/pkgconfig']"
}
