# shellcheck shell=bash
# Shared by the scripts in this folder.

source_dir=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)

as_root() {
	if [ "$(id -u)" = 0 ]; then "$@"; else sudo "$@"; fi
}

# install_packages LIST...: installs what is missing of the Debian packages in scripts/packages/LIST.
install_packages() {
	local list package missing=()
	if ! command -v dpkg-query >/dev/null; then
		echo "not Debian or Ubuntu: assuming the equivalents of scripts/packages/{$*} are installed" >&2
		return
	fi
	for list in "$@"; do
		while read -r package _; do
			case $package in '' | '#'*) continue ;; esac
			[ "$(dpkg-query -W -f '${db:Status-Status}' "$package" 2>/dev/null)" = installed ] ||
				missing+=("$package")
		done <"$source_dir/scripts/packages/$list"
	done
	[ ${#missing[@]} -gt 0 ] || return 0
	echo "installing ${missing[*]}" >&2
	as_root apt-get update -qq >&2
	as_root env DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends \
		"${missing[@]}" </dev/null >&2
}

install_all_packages() {
	local lists=("$source_dir"/scripts/packages/*)
	install_packages "${lists[@]##*/}"
}

# build NAME [MESON-OPTION...]: builds in build/NAME, and prints only if that fails.
build() {
	local folder=$source_dir/build/$1 log
	shift
	if ! log=$({ [ -e "$folder/build.ninja" ] || meson setup "$folder" "$source_dir" "$@"; } 2>&1 &&
		ninja -C "$folder" 2>&1); then
		printf '%s\n' "$log" >&2
		return 1
	fi
}

build_for_tests() {
	build test --werror -Dtests=true -Dobserver=enabled -Dreport=enabled -Dbroker=enabled
}

build_sanitized() {
	CC=clang build sanitize --werror -Dtests=true -Dobserver=enabled -Dreport=enabled -Dfuzz=true \
		-Db_sanitize=address,undefined -Db_lundef=false -Doptimization=1
}
