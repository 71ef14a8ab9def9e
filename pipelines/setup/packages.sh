#!/bin/bash
# usage: packages.sh name|install GROUP...
# Finds the system packages that the groups lack, and names or installs them.
set -euo pipefail

action=$1
groups=" ${*:2} "
missing=()

# need GROUP,... PACKAGE COMMAND...: the command succeeds once the Debian package is there.
need() {
    [[ $groups =~ \ (${1//,/|})\  ]] || return 0
    "${@:3}" </dev/null &>/dev/null || missing+=("$2")
}

have() { command -v "${1%% *}"; }
have_header() { ${CC:-cc} -E -include "$1" -xc /dev/null; }
have_msgpack() { pkg-config msgpack-c || pkg-config msgpack; }
have_libfuzzer() { compgen -G "$(clang --print-runtime-dir)/libclang_rt.fuzzer*"; }

need build           gcc                  have "${CC:-cc}"
need build           libc6-dev            have_header stdio.h
need build           pkg-config           have pkg-config
need build           protobuf-c-compiler  have protoc-c
need build           libprotobuf-c-dev    pkg-config libprotobuf-c
need build           libmsgpack-dev       have_msgpack
need build           libjansson-dev       pkg-config jansson
need build           libyajl-dev          pkg-config yajl
need build           libxxhash-dev        pkg-config libxxhash
need build           libzip-dev           pkg-config libzip
need build           zlib1g-dev           pkg-config zlib
need test,fuzz,bench jq                   have jq
need sweep           parallel             parallel --minversion 1
need test            bats                 have bats
need test            graphviz             have dot
need test            mandoc               have mandoc
need test            libxml2-utils        have xmllint
need remote          openssh-client       have ssh
need remote          openssh-server       test -x /usr/sbin/sshd
need remote          rsync                have rsync
need lint            clang-format         have clang-format
need lint            clang-tidy           have clang-tidy
need lint            mypy                 have mypy
need lint            python3-numpy        /usr/bin/python3 -c 'import numpy'
need lint            shellcheck           have shellcheck
need fuzz            clang                have clang
need fuzz            libclang-rt-dev      have_libfuzzer
need bench           hyperfine            have hyperfine
need bench           time                 test -x /usr/bin/time
need deb             dpkg-dev             have dpkg-shlibdeps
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
