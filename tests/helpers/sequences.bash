# shellcheck shell=bash
# Tensors of whole numbers, for the suites of indices and state.

# npy FILE SIZES NUMBER...
npy() {
    local file=$1 sizes=$2
    shift 2
    printf '\223NUMPY\1\0\166\0%-117s\n' "{'descr': '<f4', 'fortran_order': False, 'shape': ($sizes,), }" >"$file"
    floats "$@" >>"$file"
}

# numbers FILE: a result's elements on one line.
numbers() { od -An -v -j128 -tf4 -w4 "$1" | awk '{ printf "%s%.9g", (NR > 1 ? " " : ""), $1 } END { print "" }'; }
