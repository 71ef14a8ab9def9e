#!/bin/bash
# CPU time and peak memory of onnx2spat: on the networks in ZOO, and on large models at a tenth of
# their size and at all of it.
set -euo pipefail
here=$(realpath "$(dirname "$0")")
PATH=$BUILD/tests/tools:$PATH
# shellcheck source=large-models.bash
source "$here/large-models.bash"
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT

# measure LABEL FOLDER: the best of three runs, writing to a pipe.
measure() {
    for _ in 1 2 3; do
        command time -f '%U %S %M' -o "$scratch/time" onnx2spat "$2/model.onnx" | cat >/dev/null
        awk '{ print $1 + $2, $3 / 1024 }' "$scratch/time"
    done | sort -n | awk -v label="$1" -v bytes="$(du -cb "$2"/model.onnx "$2"/dat[a] 2>/dev/null | tail -1 | cut -f1)" \
        'NR == 1 { printf "%-16s %10.1f %8.2f %10.1f\n", label, bytes / 2 ^ 20, $1, $2 }'
}

printf '%-16s %10s %8s %10s\n' model 'file MiB' 'CPU s' 'peak MiB'
for model in ${ZOO:+"$ZOO"/*/model.onnx}; do
    measure "$(basename "$(dirname "$model")")" "$(dirname "$model")"
done
cd "$scratch"
for run in chain:{2000,20000} concat:{100,1000} lstm:{50,500} image:{324,1024} batch:{6,64} external:{3,33}; do
    "make_${run%:*}" "${run#*:}"
    measure "$run" "${run%:*}"
done
