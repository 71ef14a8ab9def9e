#!/bin/bash
# usage: packages.sh name|install GROUP...
# Finds the system packages that the groups lack, and names or installs them.
set -euo pipefail

# group, Debian package, and a command that succeeds once it is there
table() {
    cat <<'TABLE'
build   gcc                  have "${CC:-cc}"
build   libc6-dev            have_header stdio.h
build   pkg-config           have pkg-config
build   protobuf-c-compiler  have protoc-c
build   libprotobuf-c-dev    pkg-config libprotobuf-c
build   libmsgpack-dev       pkg-config msgpack-c || pkg-config msgpack
build   libjansson-dev       pkg-config jansson
build   libyajl-dev          pkg-config yajl
build   libxxhash-dev        pkg-config libxxhash
build   libzip-dev           pkg-config libzip
build   zlib1g-dev           pkg-config zlib
sweep   jq                   have jq
sweep   parallel             parallel --minversion 1
test    bats                 have bats
test    graphviz             have dot
test    mandoc               have mandoc
test    libxml2-utils        have xmllint
remote  openssh-client       have ssh
remote  openssh-server       test -x /usr/sbin/sshd
remote  rsync                have rsync
lint    clang-format         have clang-format
lint    clang-tidy           have clang-tidy
lint    mypy                 have mypy
lint    python3-numpy        /usr/bin/python3 -c 'import numpy'
lint    shellcheck           have shellcheck
fuzz    clang                have clang
fuzz    libclang-rt-dev      compgen -G "$(clang --print-runtime-dir)/libclang_rt.fuzzer*"
bench   hyperfine            have hyperfine
bench   time                 test -x /usr/bin/time
deb     dpkg-dev             have dpkg-shlibdeps
TABLE
}

have() { command -v "${1%% *}"; }
have_header() { ${CC:-cc} -E -include "$1" -xc /dev/null; }

action=$1
shift
missing=()
while read -r group package probe; do
    if [[ " $* " == *" $group "* ]] && ! eval "$probe" </dev/null &>/dev/null; then
        missing+=("$package")
    fi
done < <(table)
((${#missing[@]})) || exit 0

as_root=()
((EUID == 0)) || as_root=(sudo)
install=("${as_root[@]}" apt-get install -y --no-install-recommends "${missing[@]}")
if [[ $action == name ]] || ! have apt-get >/dev/null; then
    printf 'Some packages are missing. On Debian or Ubuntu, run:\n\n    %s\n\n' "${install[*]}" >&2
    exit 1
fi
export DEBIAN_FRONTEND=noninteractive
set -x
"${as_root[@]}" apt-get update -q
"${install[@]}"
