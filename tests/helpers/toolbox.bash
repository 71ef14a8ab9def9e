# shellcheck shell=bash disable=SC2034 # the suites read its variables
# Shared by the suites of the driver and the inspection tools.

DIGITS=$ROOT/pipelines/digits
MODEL=$DIGITS/model.onnx
STREAMS=(spat sched pim0 pim1 pim2)

# The example's stages as model.spat and so on, and its program as out/.
compile_example() { pimcc --keep . -o out "$@" "$MODEL"; }

# misused PATTERN COMMAND...: the command exits 2, and its message holds PATTERN.
misused() {
    local status=0
    "${@:2}" >misused.out 2>misused.err || status=$?
    cat misused.err
    [[ $status == 2 ]] && grep -qF -- "$1" misused.err
}

# column NAME <TSV: that column, without its name.
column() { awk -F'\t' -v name="$1" 'NR == 1 { while ($++at != name) if (at > NF) exit 1; next } { print $at }'; }

total() { awk '{ sum += $1 } END { printf "%.10g\n", sum }'; }

# near A B FRACTION
near() {
    echo "is $1 within $3 of $2?"
    awk "BEGIN { exit !($2 > 0 && ($1 - $2) ^ 2 <= ($3 * $2) ^ 2) }"
}

# A make that knows nothing of the one that runs the tests.
make() { env -u MAKEFLAGS -u MAKELEVEL -u MFLAGS make "$@"; }

into_full_disk() { "$@" >/dev/full; }

# await COMMAND...: waits until it succeeds, and fails if that takes a minute.
await() {
    local tries
    for ((tries = 0; tries < 3000; tries++)); do
        "$@" && return
        sleep 0.02
    done
    return 1
}

# A process that nothing has waited for yet has ended too.
has_ended() { ! grep -qs '^State:.[^Z]' "/proc/$1/status"; }

# stall_stage TOOL: copies the tools to bin/, where this one only writes its process id to `stalled` and sleeps.
stall_stage() {
    cp -r "$BUILD/bin" bin
    # shellcheck disable=SC2016 # for the script
    printf '#!/bin/bash\n[[ $1 != --help ]] || exit 0\necho $$ >%q\nexec sleep 100\n' "$PWD/stalled" >"bin/$1"
}
