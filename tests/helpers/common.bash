# Shared by every suite: the tools on PATH, and a scratch folder to work in.
bats_require_minimum_version 1.5.0

ROOT=$(cd "$BATS_TEST_DIRNAME/../.." && pwd)
BUILD=${BUILD:-$ROOT/build}
PATH=$BUILD/bin:$BUILD/tests/tools:$PATH

setup() {
    set -o pipefail
    cd "$BATS_TEST_TMPDIR" || return
}

# refuses PATTERN COMMAND...: the command exits 1, and its message holds PATTERN.
refuses() {
    local pattern=$1 status=0
    shift
    "$@" >refused.out 2>refused.err || status=$?
    cat refused.err
    [[ $status == 1 ]] && grep -qF -- "$pattern" refused.err
}

# hex_npy FILE DESCR SHAPE FORTRAN HEX...: big-endian elements, each in hexadecimal.
hex_npy() {
    printf '\223NUMPY\1\0\166\0%-117s\n' "{'descr': '>$2', 'fortran_order': $4, 'shape': ($3), }" >"$1"
    printf %s "${@:5}" | basenc --base16 -d >>"$1"
}
