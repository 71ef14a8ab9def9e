#!/bin/bash
# usage: tell.sh [BEGINNING] [PIMSIM OPTION]...
# Compiles the character model, and lets the simulated chip finish a fable. The default device is rram.
set -euo pipefail
export LC_ALL=C
here=$(dirname "$0")
[[ ! -x $here/../../build/bin/pimsim ]] || PATH=$(realpath "$here/../../build/bin"):$PATH
if [[ " $* " == *' --help '* || ${1-} == -h ]]; then
    sed -n '2,3s/^# //p' "$0"
    exit
fi
[[ ${1--} != -* ]] || set -- 'The owl' "$@"
beginning=$1 rounds=176 options=("${@:2}")
[[ " ${options[*]}" =~ \ --device([ =]|$) ]] || options+=(--device rram)
if [[ $beginning == *[^\ -~]* ]] || ((${#beginning} > rounds)); then
    echo "tell.sh: the beginning must be at most $rounds characters of printable ASCII" >&2
    exit 2
fi
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT

# One byte for each round, as a .npy file: the beginning, and then zeros, for which the chip chooses.
{
    printf '\223NUMPY\1\0\166\0%-117s\n' "{'descr': '|u1', 'fortran_order': False, 'shape': ($rounds, 1), }"
    printf %s "$beginning"
    head -c $((rounds - ${#beginning})) /dev/zero
} >"$work/prompt.npy"

pimcc --state 'last_*=*' --output-value character "$here/model.onnx" |
    pimsim -i "$work/prompt.npy" -o "$work" "${options[@]}" >"$work/report"

tail -c $((4 * rounds)) "$work/output_0.npy" | od -An -v -tf4 -w4 |
    awk '$1 == 10 { ended = 1 } !ended { printf "%c", ($1 < 32 || $1 > 126 ? 63 : $1) } END { print "\n" }'
sed -n '1,/^limited by/p' "$work/report"
