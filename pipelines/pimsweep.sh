#!/bin/bash
# pimsweep: runs the points of a sweep with GNU parallel. pimgrid(1) parses the command line and does the rest.
set -u
bin=$(dirname -- "$(readlink -f -- "$0")")

die() {
    echo "pimsweep: $1" >&2
    exit 1
}

# Reads one job a line, and appends their rows. The user's own defaults for parallel could change those rows, so
# an empty profile takes the place of its config files. If this script is killed, setpriv has parallel stopped.
run_batch() {
    local log=joblog
    [[ ! -s $folder/joblog ]] || log=+joblog
    # shellcheck disable=SC2016 # the PATH of the machine that runs the job
    env -C "$folder" -u PARALLEL -u PARALLEL_CSH -u PARALLEL_ENV -u PARALLEL_SHELL setpriv --pdeathsig TERM \
        parallel --profile /dev/null --joblog "$log" --colsep ' ' "${options[@]}" \
        "PATH=$(printf %q "$bin"):"'"$PATH" pimgrid run {}' >>"$folder/rows" 9<&-
}

# Jobs run in a folder of one name everywhere: under the login's home on other machines, and under ours here.
send_work() {
    local file
    workdir=$(mktemp -d "$folder/.pimsweep-XXXXXXXX") || exit
    trap 'rm -rf -- "$workdir"' EXIT
    ln -s ../work "$workdir/work"
    options+=(--workdir "${workdir##*/}" --cleanup)
    while read -r _ file; do
        [[ $file != work/* ]] || options+=(--basefile "$file")
    done <"$folder/.pimsweep"
}

# This is a pipe because bash now and then fails to wait for a process substitution.
shopt -s lastpipe
"$bin/pimgrid" options "$@" | mapfile -d '' words
status=${PIPESTATUS[0]}
((status == 0)) || exit "$status"
if ((${#words[@]} == 1)); then # the text of --help, say
    printf %s "${words[0]}"
    exit
fi
folder=${words[0]} place=${words[1]} options=("${words[@]:2}")

command -v parallel >/dev/null || die "parallel is missing; Debian's package has the same name"
mkdir -p "$folder" && exec 9<"$folder" || exit
flock -n 9 || die "another sweep is running in $folder"
"$bin/pimgrid" prepare "$@" || exit
[[ $place == local ]] || send_work

# A batch that fails, or that leaves the same jobs to do, ends the loop; the table step then says what is missing.
previous=''
while batch=$("$bin/pimgrid" next "$@") && [[ $batch && $batch != "$previous" ]]; do
    run_batch <<<"$batch" || break
    previous=$batch
done
"$bin/pimgrid" table "$@"
