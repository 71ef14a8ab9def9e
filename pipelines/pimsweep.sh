#!/bin/bash
# pimsweep: compiles and simulates a grid of points with GNU parallel, and tabulates them.
#
# DIR/work holds a copy of every file that the points read, so that other machines can be given it and a
# resumed sweep can tell that nothing has changed. Each point is this script again, as `pimsweep --point`.
set -u
source pipelines/common.bash

TOOLS='onnx2spat spatmerge spat2pim pimbuf pimcoalesce pimsim'
FIGURES=(latency_us throughput_per_s energy_uj cores crossbars top1_pct top1_sd_pct)

usage() {
    cat <<'USAGE'
usage: pimsweep [OPTION]... MODEL...
Compile and simulate each model at every point of a grid, and print a table of tab-separated values.

  -v, --vary NAME=A,B,...     an axis: an option such as bits, a chip key, or device.KEY
  -o, --output DIR            for the table, the plots and the state to resume from (sweep)
      --restart               discard the points that DIR holds
      --pareto COLUMN,...     what the front trades (latency_us,energy_uj, and top1_pct)
      --rounds N              measure throughput over N rounds (3)
      --timeout SECONDS       give up on a point whose tool takes longer
  -j, --jobs N                points at a time on each machine (one per CPU)
  -S, --sshlogin LOGIN,...    run on these machines; ":" is this one
      --progress              show a progress bar
      --parallel OPTION       give this option to GNU parallel
  -h, --help                  print this help
      --version               print the version

Other options go to the stage that takes them, or to pimsim. With -i and --labels, accuracy is measured.
See pimsweep(1).
USAGE
}

# ---- One point

# measure ROUNDS TIMEOUT VALUE_OPTIONS TIMING_OPTIONS PIMCC_ARGUMENT...: prints the figures.
measure() {
    local rounds=$1 value_options timing_options
    eval "value_options=($3) timing_options=($4)"
    pimcc --timeout "$2" "${@:5}" >"$scratch/program" || return
    local simulate=(timeout --foreground "$2" pimsim --json "${timing_options[@]}" "$scratch/program")
    {
        "${simulate[@]}" --timing-only --rounds 1 && "${simulate[@]}" --timing-only --rounds "$rounds" &&
            { [[ ! $3 ]] || "${simulate[@]}" --threads 1 "${value_options[@]}"; }
    } >"$scratch/reports" || return
    jq -rs '.[0] as $one | .[1] as $many | (.[2].accuracy // {}) as $accuracy
        | ($many.latency_ns - $one.latency_ns) as $later
        | [$one.latency_ns / 1e3,
           if $later > 0 then ($many.rounds - 1) * 1e9 / $later else $one.throughput_per_s end,
           $one.energy_pj / 1e6, ($one.cores | map(select(.instructions > 0)) | length), $one.crossbars,
           ($accuracy.top1, $accuracy.top1_sd | if . then . * 100 else null end)]
        | @tsv' "$scratch/reports"
}

# A point that fails is a row with its reason. One that is interrupted has no row, and runs again.
run_point() {
    local number=$1 figures status reason=''
    scratch=$(mktemp -d) || exit
    trap 'rm -rf -- "$scratch"' EXIT
    figures=$(measure "${@:2}" 2>"$scratch/errors")
    status=$?
    case $status in
    0) ;;
    127 | 129 | 130 | 143) cat "$scratch/errors" >&2 && exit "$status" ;;
    *)
        read -r reason <"$scratch/errors"
        ((status != 124)) || reason=${reason:-pimsim ran out of time}
        reason=${reason:-pimsim ended with status $status} figures=$(printf '\t%.0s' "${FIGURES[@]:1}")
        ;;
    esac
    printf '%s\t%s\t%s\n' "$number" "$figures" "${reason//$'\t'/ }"
    exit
}
[[ ${1:-} != --point ]] || run_point "${@:2}"

# ---- The grid

folder=sweep restart='' pareto='' rounds=3 limit=0 remote='' parallel=() fixed=() axes=()

on_option() {
    case $1$2 in
    self--vary) axes+=("$3") ;;
    self--output) folder=$3 ;;
    self--restart) restart=yes ;;
    self--pareto) pareto=$3 ;;
    self--rounds) rounds=$3 ;;
    self--timeout) limit=$3 ;;
    self--jobs) parallel+=(--jobs "$3") ;;
    self--sshlogin) parallel+=(--sshlogin "$3") remote=yes ;;
    self--progress) parallel+=(--bar) ;;
    self--parallel) parallel+=("$3") ;;
    self--help) usage && exit ;;
    self--version) print_version ;;
    *) fixed+=("$2" "${3:-yes}") ;;
    esac
}

declare -A COPIES=() # by the path of an original

# copy_in FILE OPTION: sets `copy` to its place under work/. A chip's network file goes beside it.
copy_in() {
    copy=${COPIES[$1]:-}
    [[ ! $copy ]] || return 0
    copy=work/${#COPIES[@]}/${1##*/}
    copy=${copy//[^[:alnum:]\/._-]/_}
    COPIES[$1]=$copy
    mkdir "$draft/${copy%/*}" && cp -- "$1" "$draft/$copy" || exit
    local key=.chip_config.network_config.net_config_file_path network
    [[ $2 == --chip ]] && network=$(jq -er "$key | select(length > 0)" <"$1" 2>/dev/null) || return 0
    [[ $network == /* ]] || network=$(dirname -- "$1")/$network
    cp -- "$network" "$draft/$copy.network" && jq --arg name "${copy##*/}.network" "$key = \$name" <"$1" >"$draft/$copy" || exit
}

# add_option --LONG VALUE: appends it to the point's `import`, `compile`, `timing` or `values`.
add_option() {
    local words=("$1" "$2") copy text
    if [[ ! ${ARGUMENT[$1]} ]]; then
        [[ $2 == yes || $2 == no ]] || die_usage "$1 takes no argument, so its values are yes and no"
        [[ $2 == yes ]] || return 0
        words=("$1")
    elif [[ ${ARGUMENT[$1]} == *FILE* && -f $2 ]]; then
        copy_in "$2" "$1" && words[1]=$copy
    elif [[ ($1 == --input || $2 == *_path=*) && -f ${2#*=} ]]; then
        copy_in "${2#*=}" "$1" && words[1]=${2%%=*}=$copy
    fi
    printf -v text ' %q' "${words[@]}"
    case ${OWNER[$1]}$1 in
    onnx2spat*) import+=$text ;;
    pimsim--as-pimsim-nn) timing+=$text ;;
    pimsim*) values+=$text ;;
    *) compile+=$text ;;
    esac
}

add_setting() {
    if [[ -v OWNER[--$1] && ${OWNER[--$1]} != self ]]; then
        add_option "--$1" "$2"
    elif [[ $1 == device.* ]]; then
        add_option --device-set "${1#device.}=$2"
    else
        add_option --set "$1=$2"
    fi
}

# A mistyped key would only make every point fail.
check_axis() {
    local name=${1%%=*} first=${1#*=}
    [[ $1 =~ ^[[:alnum:]_.-]+=[^,[:cntrl:]]+(,[^,[:cntrl:]]+)*$ ]] || die_usage "--vary is '$1', but must be NAME=A,B,..."
    [[ ! -v OWNER[--$name] || ${OWNER[--$name]} != self ]] || die_usage "$name cannot vary"
    if [[ $name == device.* ]]; then
        device_keys+=(--device-set "${name#device.}=${first%%,*}")
    elif [[ ! -v OWNER[--$name] ]]; then
        spatmerge --set "$name=${first%%,*}" --print-chip >/dev/null || exit
    fi
}

declare -A STREAMS=() # by model and import options

# add_points MODEL LABEL AXIS...: writes a job and its label for each combination of the axes' values.
add_points() {
    local model=$1 label=$2 import=$import compile=$compile timing=$timing values=$values
    if (($# > 2)); then
        local saved=("$import" "$compile" "$timing" "$values") choices choice
        IFS=, read -ra choices <<<"${3#*=}"
        for choice in "${choices[@]}"; do
            import=${saved[0]} compile=${saved[1]} timing=${saved[2]} values=${saved[3]}
            add_setting "${3%%=*}" "$choice"
            add_points "$model" "$label"$'\t'"$choice" "${@:4}"
        done
        return
    fi
    [[ ! $values || $values == *' --labels '* ]] || die_usage "accuracy needs -i and --labels, and${values} is for accuracy"
    [[ $values ]] || import+=' --no-data'
    local key=$import$'\t'$model
    if [[ ! ${STREAMS[$key]:-} ]]; then
        STREAMS[$key]=work/${#STREAMS[@]}.spat
        eval "onnx2spat$import"' -- "$model"' >"$draft/${STREAMS[$key]}" || exit
    fi
    printf '%s\n' "$label" >&4
    printf '%d %q %q %q %q%s %s\n' "$((++points))" "$rounds" "$limit" "$values" "$timing" "$compile" "${STREAMS[$key]}" >&3
}

# A file's own name, or its folder's if it is model.onnx; the whole path where those clash.
model_names() {
    local model name
    names=()
    for model; do
        name=$(realpath -ms -- "$model") name=${name%/model.onnx} name=${name##*/}
        names+=("${name%.onnx}")
    done
    [[ ! $(printf '%s\n' "${names[@]}" | sort | uniq -d) ]] || names=("$@")
    names=("${names[@]//[[:cntrl:]]/ }")
}

plan_sweep() {
    local import='' compile='' timing='' values='' i axis names device_keys=()
    mkdir "$draft/work" || exit
    for axis in "${axes[@]}"; do check_axis "$axis"; done
    for ((i = 0; i < ${#fixed[@]}; i += 2)); do add_option "${fixed[@]:i:2}"; done
    if [[ ${device_keys[*]} && " ${axes[*]}" != *' device='* ]]; then
        eval "pimsim$values"' "${device_keys[@]}" --print-device' >/dev/null || exit
    fi
    model_names "$@"
    {
        (IFS=$'\t' && echo "model${axes[0]:+$IFS}${axes[*]%%=*}") >&4
        for ((i = 1; i <= $#; i++)); do add_points "${!i}" "${names[i - 1]}" "${axes[@]}"; done
    } 3>"$draft/work/jobs" 4>"$draft/work/labels"
    spatmerge --version >"$draft/work/version"
}

# ---- Running and tabulating

# Keeps the finished points of the same plan. A point is finished when it has both a row and a line in the log.
resume() {
    if [[ -e $folder/work && ! -e $folder/work/jobs ]]; then
        die "$folder/work is not a sweep's; name another folder with -o"
    elif [[ ! $restart && -s $folder/rows ]] && ! diff -r "$draft/work" "$folder/work" >/dev/null; then
        die "$folder holds a different sweep; add --restart to discard it, or name another folder with -o"
    fi
    [[ ! $restart ]] || rm -f -- "$folder"/{rows,joblog}
    rm -rf -- "$folder"/{work,results.tsv,pareto.svg,accuracy.svg}
    mv -- "$draft/work" "$folder/" && cd -- "$folder" && touch rows joblog || exit
    whole_rows >rows.new && mv rows.new rows
    awk -F'\t' 'FILENAME == "rows" { done[$1]; next } $1 == "Seq" || $1 in done' rows joblog >joblog.new && mv joblog.new joblog
}

whole_rows() { head -n "$(wc -l <rows)" rows | awk -F'\t' -v fields=$((${#FIGURES[@]} + 2)) 'NF == fields && !seen[$1]++'; }

run_points() {
    local file
    if [[ $remote ]]; then
        # Points run in a folder of this name: under the login's home there, and under DIR here.
        parallel+=(--workdir "${draft##*/}" --cleanup)
        ln -s ../work "$draft/work"
        while read -r file; do parallel+=(--basefile "$file"); done < <(find work -type f)
    fi
    # shellcheck disable=SC2016 # the PATH of the machine that runs it
    sed 's/^/pimsweep --point /' work/jobs |
        parallel --joblog joblog --resume "${parallel[@]}" "PATH=$(printf %q "$BIN"):"'"$PATH"; eval {}' >>rows
}

# Joins labels and rows, and marks each model's Pareto front.
tabulate() {
    whole_rows | LC_ALL=C awk -F'\t' -v OFS='\t' -v figures="${FIGURES[*]}" -v shown="$shown" -v pareto="$pareto" '
        function dominates(a, b,    k, better) {
            for (k = 1; k <= goals; k++) {
                if (cost[a, k] > cost[b, k]) return 0
                if (cost[a, k] < cost[b, k]) better = 1
            }
            return better
        }
        function join_front(point,    other) {
            for (other in front)
                if (model[other] == model[point] && dominates(other, point)) return
            for (other in front)
                if (model[other] == model[point] && dominates(point, other)) delete front[other]
            front[point]
        }
        BEGIN {
            split(figures, name, " ")
            for (i in name) field[name[i]] = i + 1
            goals = split(pareto, goal, ",")
            for (i = 1; i <= shown; i++) row[0] = row[0] OFS name[i]
        }
        NR == FNR { label[last = NR - 1] = $0; model[last] = $1; next }
        {
            for (i = 1; i <= shown; i++) row[$1] = row[$1] OFS ($NF == "" ? sprintf("%.8g", $(i + 1)) : "")
            for (k = 1; k <= goals; k++) cost[$1, k] = $field[goal[k]] * (goal[k] ~ /^(throughput_per_s|top1_pct)$/ ? -1 : 1)
            if ((reason[$1] = $NF) == "") join_front($1)
        }
        END {
            print label[0] row[0], "pareto", "failure"
            for (i = 1; i <= last; i++) print label[i] row[i], (i in front), reason[i]
        }' work/labels -
}

# Accuracy is drawn against the first axis, with a line for each value of the second, or for each model.
plot() {
    local series=model first=${axes[0]:-} lines=()
    ((models > 1 || ${#axes[@]} == 0)) || series=${first%%=*}
    pimplot chart --by "$series" --log-x --log-y -o pareto.svg results.tsv 2>/dev/null
    [[ $accurate && ${first#*=} == [0-9.]* ]] || return 0
    series=model
    ((models > 1 || ${#axes[@]} == 1)) || series=${axes[1]%%=*}
    ((${#axes[@]} + (models > 1) > 2)) || lines=(--lines)
    pimplot chart -x "${first%%=*}" -y top1_pct --by "$series" "${lines[@]}" -o accuracy.svg results.tsv
}

parse_arguments "$TOOLS" "$@"
models=${#OPERANDS[@]}
((models)) || die_usage "name at least one model"
[[ $rounds =~ ^[1-9][0-9]*$ ]] || die_usage "--rounds is '$rounds', but must be a whole number from 1"
[[ $limit =~ ^[0-9]+(\.[0-9]+)?$ ]] || die_usage "--timeout is '$limit', but must be a number of seconds"
# shellcheck disable=SC2086 # a list of words
learn_tools $TOOLS
accurate='' shown=5
[[ " ${fixed[*]} " != *' --labels '* ]] || accurate=yes shown=7
pareto=${pareto:-latency_us,energy_uj${accurate:+,top1_pct}}
for column in ${pareto//,/ }; do
    [[ " ${FIGURES[*]:0:shown} " == *" $column "* ]] || die_usage "--pareto takes ${FIGURES[*]:0:shown}, but not '$column'"
done
for tool in parallel jq; do
    command -v "$tool" >/dev/null || die "$tool is missing; Debian's package has the same name"
done

mkdir -p -- "$folder" && draft=$(mktemp -d "$(realpath -- "$folder")/.pimsweep-XXXXXXXX") || exit
trap 'rm -rf -- "$draft"' EXIT
exec 9<"$folder"
flock -n 9 || die "another sweep is running in $folder"
points=0
plan_sweep "${OPERANDS[@]}"
resume
finished=$(wc -l <rows)
((finished == 0)) || notice "$finished of $points points are finished already"
((finished == points)) || run_points 9<&-
finished=$(whole_rows | wc -l)
((finished == points)) || die "only $finished of $points points are finished; the same command resumes"
tabulate >"$draft/results.tsv" && mv "$draft/results.tsv" . || exit
plot
cat results.tsv
grep -q $'\t$' results.tsv || die "every point failed"
