# shellcheck shell=bash
# Small programs written by hand, for the simulator's suites and the fuzzers' seeds.

# assemble: instructions such as "vvadd rd=1 len=4", parted by newlines or semicolons, as a JSON array.
assemble() {
    tr ';' '\n' | awk 'BEGIN { printf "[" }
        NF {
            printf "%s{\"op\":\"%s\"", count++ ? ",\n" : "", $1
            for (i = 2; i <= NF; i++) {
                split($i, pair, "=")
                printf ",\"%s\":%s", pair[1], pair[1] ~ /^(variant|table)$/ ? "\"" pair[2] "\"" : pair[2]
            }
            printf "}"
        }
        END { print "]" }'
}

# chip [JQ]: writes chip.json, which is pimsim-nn's example core on a mesh of 4 ns a hop, changed by JQ.
chip() {
    jq -n '{data_width: 64, read_latency_cycle: 1, write_latency_cycle: 1} as $memory | {
        chip_config: {
            core_cnt: 16,
            core_config: {vector_latency_cycle: 4, local_memory_config: $memory, matrix_config:
                {xbar_array_count: 64, period: 1, cell_precision: 8, adc_count: 2, adc_latency_cycle: 10}},
            global_memory_config: ($memory + {data_width: 16}),
            network_config: {bus_width: 8, layout: [4, 4], hop_latency: 4, hop_energy: 46, global_memory_hops: 3.75}},
        sim_config: {sim_mode: 1}} | '"${1:-.}" >chip.json
}

# program CODE...: writes the directory prog, with a core for each CODE. Each core starts with setbw and has
# two groups of one crossbar, which both hold the matrix [[1, 2, -3], [4, 5, -6]]. Global memory has the
# input x in elements 0 to 3, the output y in 4 to 7, and the constants 7.9 and -2 in 8 and 9.
program() {
    local core=0 code bits=${BITS:-8}
    rm -rf prog
    mkdir -p prog/weights
    for code; do
        assemble <<<"setbw ibiw=$bits obiw=$bits; $code" >prog/core_$core.json
        core=$((core + 1))
    done
    floats 1 2 -3 4 5 -6 >prog/weights/crossbar_0.bin
    floats 0 0 0 0 0 0 0 0 7.9 -2 >prog/memory.bin
    jq -n --argjson cores $# --argjson bits "$bits" '
        def each(value): [range($cores) | {key: "core\(.)", value: value}] | from_entries;
        {rows: 2, columns: 3, file: "weights/crossbar_0.bin"} as $group | {
            format: 1, core_cnt: $cores, bits: $bits, memory_size: (8 * $bits),
            array_group_map: each([1, 1]), groups: each([$group, $group]),
            inputs: [{name: "x", shape: [4], address: 0, strides: [1]}],
            outputs: [{name: "y", shape: [4], address: ($bits / 2), strides: [1]}]}' >prog/config.json
    [[ -e chip.json ]] || chip .
    cp chip.json prog
}

# configure JQ: changes prog/config.json.
configure() {
    jq "$1" prog/config.json >config.new && mv config.new prog/config.json
}

# reported JQ [OPTION]...: prints part of pimsim's report on prog.
reported() {
    pimsim --json "${@:2}" prog | jq -c "$1"
}

# equal ACTUAL EXPECTED
equal() {
    [[ $1 == "$2" ]] || ! echo "got $1, expected $2"
}
