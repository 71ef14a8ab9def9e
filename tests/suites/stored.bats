#!/usr/bin/env bats
# What earlier versions wrote must still open, and mean the same. Each folder in stored/ holds one small
# network at every stage, as the first version of that format wrote it. Never rewrite one: add another.

load ../helpers/common
load ../helpers/stages

gives_stored_output() {
    pimsim -i "$1/expected/input_0.npy" -o actual "$2" >/dev/null && pimcmp actual "$1/expected"
}

@test "a stored stream of any stage compiles to the stored result" {
    for stored in "$ROOT"/tests/stored/*; do
        for stage in spat sched pim0 pim1 pim2; do
            pimcc "$stored/model.$stage" >program
            gives_stored_output "$stored" program
        done
    done
}

@test "stored programs give the stored result, latency and energy" {
    local -A figures=([format-1]='[6154,275212]' [format-2]='[4396,45985004]')
    for stored in "$ROOT"/tests/stored/*; do
        for program in "$stored"/{out,model.program}; do
            gives_stored_output "$stored" "$program"
            [[ $(pimsim --timing-only --json "$program" | jq -c '[.latency_ns, (.energy_pj | round)]') == "${figures[${stored##*/}]}" ]]
        done
    done
}

# dense_snr FOLDER RANGES: the whole decibels that the stored program's dense layer reaches on the stored device.
dense_snr() {
    pimsim --json --device "$1/device.json" --ranges "$2" -i "$1/expected/input_0.npy" "$1/out" |
        jq '.layers | INDEX(.name).dense.snr_db | floor'
}

@test "stored chip, plan, device and range files are read" {
    for stored in "$ROOT"/tests/stored/*; do
        pimcc --chip "$stored/chip.json" "$stored/model.spat" >program
        gives_stored_output "$stored" program
        pimcc --chip "$stored/chip.json" --plan "$stored/plan.json" "$stored/model.spat" >program
        gives_stored_output "$stored" program
        snr=$(dense_snr "$stored" "$stored/ranges.json")
        [[ $snr -ge 15 ]]
        # Each kind of range in the file is used.
        for range in 'converters[].input' 'converters[] | (.output // .adc_limits)' 'results[].values'; do
            jq "(.${range}[]) /= 50" "$stored/ranges.json" >narrow.json
            [[ $(dense_snr "$stored" narrow.json) -lt $((snr - 6)) ]]
        done
    done
}

@test "a stored pim2 is as fast as it was, and a stored plan is followed" {
    for stored in "$ROOT"/tests/stored/format-*; do
        ratio="$(pimemit "$stored/model.pim2" | pimsim --timing-only --json | jq .latency_ns) / $(pimsim --timing-only --json "$stored/out" | jq .latency_ns)"
        holds "$ratio > 0.99 && $ratio < 1.01"
        spatmerge --chip "$stored/chip.json" --plan "$stored/plan.json" --write-plan plan.json "$stored/model.spat" >/dev/null
        [[ $(jq -cS 'del(.settings)' plan.json) == "$(jq -cS . "$stored/plan.json")" ]]
    done
}

@test "a stored plan with row lanes is followed" {
    stored=$ROOT/tests/stored/format-2
    pimcc --chip "$stored/chip.json" --plan "$stored/plan-with-row-lanes.json" --write-plan plan.json "$stored/model.spat" >program
    gives_stored_output "$stored" program
    jq -e '.layers[] | select(.rows and .name == "conv") | .row_lanes == 2' plan.json
}

@test "a mapping of format 1 keeps its blocks and cores, and is as fast as it was" {
    stored=$ROOT/tests/stored/format-1
    pimdis "$stored/model.sched" >listing
    [[ $(awk '$1 == "task" { print $4 }' listing | xargs) == "$(pimcat "$stored/model.sched" | jq 'select(.is == "task").core' | xargs)" ]]
    holds "$(simulated latency_ns <"$stored/model.sched") < 1.05 * $(pimsim --timing-only --json "$stored/out" | jq .latency_ns)"
}

@test "Pim IR of format 1 gains the signals that its posts need" {
    small_cnn
    echo '{"posts": true}' >plan.json
    spatmerge --chip "$FIXED_CHIP" --core-count 12 --sum-bits 8 --set hop_latency=20 --plan plan.json cnn.spat | spat2pim |
        edited 'select(.is != "type" and .is != "event" and .on != []) | (.format // empty) = 1' >old.pim0
    pimbuf old.pim0 >new.pim1
    [[ $(opcodes old.pim0) != *sync* && $(opcodes new.pim1) == *sync* ]]
    pimcoalesce new.pim1 | pimemit >program
    computes cnn.spat program 3
}

@test "a stream keeps its format on its way through JSON" {
    for stream in "$ROOT"/tests/stored/*/model.{sched,pim0}; do
        pimcat --data "$stream" | pimcat --pack | cmp - "$stream"
    done
}

@test "stored programs with phases, state or a delay still give the stored results" {
    for stored in "$ROOT"/tests/stored/format-2/{phases,state,delay}; do
        gives_stored_output "$stored" "$stored/out"
        for stage in spat sched pim2; do
            pimcc "$stored/model.$stage" >program
            gives_stored_output "$stored" program
        done
        pimcc --chip "$stored/out/chip.json" --plan "$stored/plan.json" "$stored/model.spat" >program
        gives_stored_output "$stored" program
    done
}
