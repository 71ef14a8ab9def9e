#!/usr/bin/env bats
# Random small networks on random small chips give the values of the reference interpreter.
# SEEDS="FIRST LAST" runs other seeds; a failure prints the commands that repeat it.

load ../helpers/common
load ../helpers/stages

GRAPH=() # options of random_graph

# The same numbers from the same seed in every shell.
draw() {
    state=$(((state * 1103515245 + 12345) % 2147483648))
    shift $((state / 65536 % $#))
    options+=("$1")
}

# Crossbars are plenty in number, so that every graph fits; their size and the cores vary.
random_chip() {
    local state=$1
    options=(--core-count) && draw 1 2 3 4 7 16
    options+=(--crossbar-size) && draw 3 4 8 13 32 128
    options+=(--weight-bits) && draw 8 8 3 16
    options+=(--activation-bits) && draw 8 8 1 4
    options+=(--sum-bits) && draw 8 16 32
    options+=(--goal) && draw latency latency throughput energy
    options+=(--crossbar-count) && draw 20000 100000
}

# agrees SEED SAMPLES SPATMERGE-OPTION...
agrees() {
    local seed=$1 samples=$2 inputs=() file
    shift 2
    echo "random_graph ${GRAPH[*]} $seed | spatmerge $*" >last
    rm -rf expected
    random_graph "${GRAPH[@]}" "$seed" >graph.spat &&
        spatrun --seed "$seed" --samples "$samples" -o expected graph.spat || return
    for file in expected/input_*.npy; do
        inputs+=(-i "$file")
    done
    spatmerge "$@" graph.spat | spat2pim | pimbuf | pimcoalesce | pimemit >program &&
        pimsim "${inputs[@]}" --rounds "$samples" -o actual program >/dev/null 2>warnings && ! grep . warnings &&
        pimcmp --absolute 1e-5 actual expected >>last || return
    # A dump keeps pimsim from using a tape.
    pimsim "${inputs[@]}" --rounds "$samples" -o actual --dump 0:0,4 program >/dev/null && rm actual/dump_0.npy &&
        pimcmp --absolute 1e-5 actual expected >>last
}

# each_seed FIRST LAST FUNCTION
each_seed() {
    local seed failed=0
    # shellcheck disable=SC2086
    for seed in $(seq ${SEEDS:-$1 $2}); do
        "$3" "$seed" || { cat last && failed=1; }
    done
    return $failed
}

on_random_chip() {
    random_chip "$1"
    agrees "$1" 1 "${options[@]}"
}

looped() {
    random_chip "$1"
    agrees "$1" 3 "${options[@]}"
}

# Enough samples for a batch, whose lanes each look up rows of their own.
batched() {
    random_chip "$1"
    agrees "$1" 7 "${options[@]}"
}

# With more samples than most pipelines are long, on chips with and without memory to spare.
overlapped() {
    local state=$(($1 * 7919))
    options=(--goal throughput --crossbar-count 20000 --core-count) && draw 2 3 4 7 16
    options+=(--crossbar-size) && draw 4 8 13 32
    options+=(--sum-bits) && draw 8 16 32
    options+=(--set) && draw rob_size={1,1,8}
    options+=(--set) && draw local_memory_config.memory_size={2048,8192,1048576}
    options+=(--set) && draw hop_latency={1,4,30}
    agrees "$1" 7 "${options[@]}" &&
        spatmerge "${options[@]}" graph.spat | query 'any(.lag > 0)' >>lags
}

# Too few crossbars for most graphs, and at times too little memory.
rewritten() {
    local state=$(($1 * 7919))
    options=(--core-count) && draw 1 1 2 3
    options+=(--crossbar-size) && draw 2 3 4
    options+=(--crossbar-count) && draw 1 2 3
    options+=(--matmuls) && draw auto crossbar crossbar
    options+=(--sum-bits) && draw 8 16 32
    options+=(--goal) && draw latency latency throughput energy
    options+=(--scheduler) && draw dispatch dispatch peft
    options+=(--set) && draw rob_size={1,8}
    options+=(--set) && draw local_memory_config.memory_size={4096,1048576}
    agrees "$1" $(($1 % 2 ? 2 : 6)) "${options[@]}" &&
        spatmerge "${options[@]}" graph.spat | query '[any(.ring > 0), any(.computed)]' >>writes
}

replayed() {
    random_chip "$1"
    echo "random_graph $1 | spatmerge ${options[*]} --write-plan" >last
    random_graph "$1" >graph.spat
    spatmerge "${options[@]}" --write-plan plan.json graph.spat >first.sched &&
        spatmerge "${options[@]}" --plan plan.json graph.spat | cmp first.sched
}

on_grown_chip() {
    local state=$1
    options=(--crossbar-size) && draw 8 16 32
    options+=(--crossbar-count) && draw 4 8 16
    agrees "$1" 1 "${options[@]}"
}

# Memory, crossbars or both may be too scarce. spatmerge may then refuse, but only by saying what is short.
on_scarce_chip() {
    local state=$(($1 * 7919))
    options=(--chip "$FIXED_CHIP" --core-count) && draw 1 2 3 4 7 16
    options+=(--crossbar-size) && draw 8 13 32 128
    options+=(--crossbar-count) && draw 2 6 20 64 20000
    options+=(--bits) && draw 8 16 32 32
    options+=(--goal) && draw latency latency throughput energy
    options+=(--scheduler) && draw dispatch dispatch peft
    options+=(--set) && draw rob_size={1,1,2,8,64}
    options+=(--set) && draw local_memory_config.memory_size={128,256,512,1024,4096,32768}
    options+=(--set) && draw global_memory_config.memory_size={4096,16384,1000000000,1000000000}
    options+=(--set) && draw hop_latency={1,4,30}
    if random_graph "${GRAPH[@]}" "$1" | spatmerge --report "${options[@]}" 2>report >/dev/null; then
        grep -q 'and 0 bytes spilled' report && echo fits >>outcomes || echo spills >>outcomes
        agrees "$1" 2 "${options[@]}"
    else
        echo refused >>outcomes
        echo "random_graph ${GRAPH[*]} $1 | spatmerge ${options[*]}" | cat - report >last
        grep -qE 'would hold it|raises that|do not pack' report
    fi
}

@test "the generator is repeatable, and makes every kind of node and odd views" {
    cmp <(random_graph 7) <(random_graph 7)
    for seed in $(seq 40); do
        random_graph "$seed" | pimcat
    done >all.json
    [[ $(jq -rs '[.[] | select(.is == "node").kind] | unique | join(" ")' all.json) == "conv copy map matmul reduce" ]]
    jq -es 'any(.. | .strides? // empty | .[]; . < 0)' all.json
    jq -es 'any(.[].conv; .groups > 1) and any(.[].conv.rows; .dilation > 1 and .pad > 0)' all.json
}

@test "random networks on random chips agree with spatrun" {
    each_seed 1 120 on_random_chip
}

@test "looped programs give each sample its own result" {
    each_seed 1001 1040 looped
}

@test "overlapped rounds give each sample its own result" {
    each_seed 7001 7060 overlapped
    holds "$(grep -c true lags) > $(wc -l <lags) / 3"
}

@test "phases, and matmuls on crossbars, agree with spatrun" {
    each_seed 7001 7060 rewritten
    GRAPH=(--indices --state)
    each_seed 7101 7120 rewritten
    sort writes | uniq -c
    holds "$(grep -c '^.true' writes) > 20 && $(grep -c 'true.$' writes) > 1"
}

@test "a written plan gives the same program again" {
    each_seed 8001 8060 replayed
}

@test "cores with few crossbars share the work" {
    each_seed 2001 2040 on_grown_chip
}

@test "whatever spatmerge accepts on a scarce chip, every later stage compiles" {
    each_seed 3001 3150 on_scarce_chip
    sort outcomes | uniq -c
    holds "$(grep -c spills outcomes) > $(wc -l <outcomes) / 20 && $(grep -c refused outcomes) < $(wc -l <outcomes) / 3"
}

@test "gathers and scatters agree with spatrun, one sample at a time and in batches" {
    GRAPH=(--indices)
    each_seed 4001 4030 looped
    each_seed 4101 4130 batched
}

@test "state passes from round to round" {
    GRAPH=(--state)
    each_seed 5001 5050 looped
}

@test "indices and state are right on a scarce chip, which keeps state in global memory" {
    GRAPH=(--indices --state)
    each_seed 6001 6070 on_scarce_chip
    holds "$(grep -c refused outcomes) < $(wc -l <outcomes) / 2"
}
