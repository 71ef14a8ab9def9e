# The data sheet, the laws behind it, and the built-in chips.
load ../helpers/common
load ../helpers/programs

# sheet JQ [ARGUMENT]...: prints part of the data sheet.
sheet() { pimchip --json "${@:2}" | jq -c "$1"; }

# close ACTUAL EXPECTED [SHARE]
close() {
    echo "is $1 close to $2?"
    jq -en "(($1) / ($2) - 1 | fabs) <= ${3:-1e-9}" >/dev/null
}

# described [JQ]: writes chip.json, a chip described by components whose matrix_config JQ changes.
described() {
    jq -n '{technology: {node: 28, supply: 1, cell_type: "RRAM"}, chip_config: {core_cnt: 4, core_config: {
        matrix_config: ({xbar_array_count: 8, xbar_size: [64, 128], xbar_latency: 20} | '"${1:-.}"')}}}' >chip.json
}

@test "the built-in chips are within 15% of their published peaks and areas" {
    while read -r name tops tops_per_w mm2; do
        close "$(sheet .peak_tops "$name")" "$tops" 0.15
        close "$(sheet .peak_tops_per_w "$name")" "$tops_per_w" 0.15
        [[ -z $mm2 ]] || close "$(sheet .area_mm2 "$name")" "$mm2" 0.15
    done <<END
isaac 41.3 0.63 86
puma 52.3 0.837 90.6
hermes 63.1 9.76
neurram 0.744 15.95
jia 188.8 1936
END
}

@test "the totals are the sums of the components" {
    for name in default isaac neurram; do
        close "$(sheet '[.components[] | .count * .area_um2] | add / 1e6' $name)" "$(sheet .area_mm2 $name)"
        close "$(sheet '[.components[].peak_power_mw] | add' $name)" "$(sheet '1000 * .peak_tops / .peak_tops_per_w' $name)"
    done
}

@test "a few lines describe a chip, and the laws give the rest" {
    described
    equal "$(sheet '[.components.dac.count, .components.adc.count, .weights, .lossless_adc_bits]' chip.json)" '[2048,512,65536,8]'
    close "$(sheet .components.adc.energy_pj chip.json)" '(800 + 65.536) / 1000'
    close "$(sheet .components.adc.area_um2 chip.json)" 914
    close "$(sheet .components.cell.energy_pj chip.json)" 0.016
    equal "$(sheet '.components.cell.origins | [.energy_pj, .delay_ns]' chip.json)" '["estimated","stated"]'
    pimchip chip.json | grep -E '^adc +512 .* ~914 .* ~0.8655 +~[0-9.]+  conversion$'
    refuses "cell_type is 'flash', but must be rram, pcm or sram" pimchip --set cell_type=flash chip.json
}

@test "narrower widths raise the peak" {
    close "$(sheet .peak_tops --weight-bits 4)" "2 * $(sheet .peak_tops)"
    close "$(sheet .peak_tops --bits 8 isaac)" "4 * $(sheet .peak_tops isaac)"
    close "$(sheet .peak_tops --bits 8 --activation-bits 16 isaac)" "2 * $(sheet .peak_tops isaac)"
    run -2 pimchip --bits 33
    refuses 'cannot hold one weight of 8 bits' pimchip --set xbar_size=64x2
}

@test "a weight takes whole cells, but in pimsim-nn's files" {
    described '.cell_precision = 5'
    equal "$(sheet '.weights / 32 / 64' chip.json)" 64
    equal "$(sheet '.weights / 32 / 64' --set cell_precision=16 chip.json)" 128
    equal "$(sheet '.weights / 32 / 64' --set by_components=false chip.json)" 80
    equal "$(spatmerge --chip chip.json --crossbar-size 10 --print-chip | jq -c '.. | .xbar_size? // empty')" '[10,20]'
}

@test "a stated figure holds at its own design, and follows its law from there" {
    described '.adc_energy = 2 | .adc_area = 500'
    adc() { sheet ".components.adc | $1" "${@:2}" chip.json; }
    close "$(adc .energy_pj)" 2
    equal "$(adc .origins.energy_pj --set core_cnt=2)" '"stated"'
    close "$(adc .energy_pj --set adc_resolution=4)" '2 * 400.256 / 865.536'
    close "$(adc .area_um2 --set adc_resolution=9)" '500 * 1.14'
    close "$(adc .energy_pj --set supply=0.5)" 0.5
    equal "$(adc .origins.energy_pj --set adc_resolution=4)" '"scaled"'
    described '.adc_energy = 2 | .adc_dynamic_power = 1'
    refuses 'adc_dynamic_power is 1, but adc_energy makes it' pimchip chip.json
}

@test "a figure from --set holds whatever else changes, in any order" {
    close "$(sheet .components.adc.energy_pj --set adc_energy=3 --set adc_resolution=4 isaac)" 3
    chip '.chip_config.core_config.matrix_config.xbar_read_power = 2'
    equal "$(sheet . --set xbar_latency=7 --set xbar_size=256 chip.json)" "$(sheet . --set xbar_size=256 --set xbar_latency=7 chip.json)"
    close "$(sheet '.components.cell.energy_pj * 128 * 128' --set xbar_latency=7 chip.json)" 14
}

@test "streams and artifacts keep the calibration and the origins" {
    chip '.chip_config.core_config.matrix_config.adc_dynamic_power = 2'
    same='walk(if type == "number" then . * 1e4 | round else . end) | del(.chip)'
    for name in chip.json isaac default; do
        pimcc --chip $name --set adc_resolution=6 --set local_memory_config.memory_size=50000 -o out "$ROOT/pipelines/digits/model.onnx"
        diff <(sheet "$same" --set adc_resolution=11 --set bus_width=64 out/chip.json) \
            <(sheet "$same" --set adc_resolution=11 --set bus_width=64 --set local_memory_config.memory_size=50000 $name)
    done
}

@test "an edit of an artifact's chip.json means what it means to pimsim-nn" {
    program nop
    pimconvert --chip default -o out prog
    equal "$(sheet .components.adc.origins.energy_pj out/chip.json)" '"estimated"'
    jq '.chip_config.core_config.matrix_config.adc_dynamic_power = 1' out/chip.json >out/edited.json
    equal "$(sheet '.components.adc | [.energy_pj, .origins.energy_pj]' out/edited.json)" '[8,"stated"]'
}

@test "a file of pimsim-nn's can be made to leak as components do" {
    chip
    equal "$(sheet .components.adc.static_mw --set node=45 chip.json)" 0
    sheet '.components.adc.static_mw > 0' --set by_components=true chip.json | grep true
}

@test "the data sheet names the components that cost no energy" {
    chip
    pimchip chip.json | grep '^no energy   cell, dac, .*, local_memory, global_memory$'
    pimchip >default
    run -1 grep 'no energy' default
}

@test "a printed chip is the same chip" {
    for name in default isaac neurram 0.1-default; do
        spatmerge --chip $name --print-chip >printed.json
        equal "$(sheet 'del(.chip)' printed.json)" "$(sheet 'del(.chip)' $name)"
    done
}

@test "more bits, cells, memory or units always take more area, and no operation gets cheaper" {
    chip '.chip_config.core_config.matrix_config += {xbar_read_power: 22, adc_dynamic_power: 1, shift_adder_dynamic_power: 1}'
    echo '{}' >bare.json
    for name in $(spatmerge --chips | cut -d' ' -f1) chip.json bare.json; do
        while read -r key values; do
            for value in $values; do pimchip --json --bits 4 --set "$key=$value" "$name"; done |
                jq -sc --arg place "$name $key" '{$place, sheets: .}'
        done <<END
adc_resolution 1 2 3 7 8 12
dac_resolution 1 2 3 8
xbar_size 32 64 100 128 129 512
adc_count 1 3 4 100 128
dac_count 1 48 64 128 200
local_memory_config.memory_size 4096 65536 16777216
global_memory_config.memory_size 4096 65536 16777216
local_memory_config.data_width 8 64
core_cnt 2 3 500
xbar_array_count 1 2 200
vector_width 1 16 17
rob_size 1 2 64
bus_width 1 32 33
END
    done >sweeps
    # shellcheck disable=SC2016 # jq
    run -0 jq -r '.place as $place | .sheets | range(1; length) as $i | [.[$i - 1, $i]] as [$less, $more] | select(
        $more.area_mm2 <= $less.area_mm2 or
        any($less.components | keys[]; $more.components[.].energy_pj < $less.components[.].energy_pj * (1 - 1e-9))) | $place' sweeps
    equal "$output" ''
    equal "$(wc -l <sweeps)" $((13 * ($(spatmerge --chips | wc -l) + 2)))
}

@test "the simulator charges for wider converters, larger crossbars and larger memories" {
    program 'mvmul mbiw=8; vrelu len=64'
    rises() { reported ".components_pj.$1" --chip isaac --set "$2=$3" && reported ".components_pj.$1" --chip isaac --set "$2=$4"; }
    configure "{core_cnt, array_group_map}"
    rm prog/chip.json
    {
        rises adc adc_resolution 2 8 | jq -s
        rises dac dac_resolution 1 8 | jq -s
        rises crossbar xbar_size 128 256 | jq -s
        rises local_memory local_memory_config.memory_size 65536 16777216 | jq -s
    } | jq -se 'length == 4 and all(.[1] > 3 * .[0])'
}

@test "a key that would have no effect is refused" {
    chip
    refuses 'bus_topology=ring would have no effect' pimchip --set bus_topology=ring
    refuses 'no simulator charges for it' spatmerge --set controller_static_power=1 --print-chip
    refuses 'crossbars leak only' pimchip --set adc_static_power=1 chip.json
    refuses 'give the width with --bits' spatmerge --set weight_bits=4 --print-chip
    refuses 'no program writes its crossbars' spatmerge --chip 0.1-default --set cell_endurance=10 --print-chip
    equal "$(sheet '[.weight_bits, .cell_endurance]' --set weight_bits=4 --set cell_endurance=10)" '[4,10]'
    refuses 'only if sim_mode is 0' pimchip --set sim_time=2
    refuses 'no room for 64 cores' pimchip --set layout=2x2
    refuses 'in other units' pimchip --set adc_energy=1 --set adc_dynamic_power=2
    pimchip --set layout=2x2 --set core_cnt=4 --set sim_time=2 --set sim_mode=0 --set adc_static_power=1
}

@test "a program knows the network's multiply-adds, and which of its cells hold weights" {
    onnx_cases <<END
case conv
input x [1,3,16,16]
const w [8,3,3,3]
never_zero = Exp w
y = Conv x never_zero
output y
END
    pimcc --crossbars-only --core-count 2 --set xbar_size=20x512 -o out conv/model.onnx
    equal "$(jq '[.layers[].macs] | add' out/config.json)" $((14 * 14 * 27 * 8))
    jq -e 'any(.groups[][]; .zeros > 0)' out/config.json
    jq -r '.groups[][] | "\(.file) \(.rows * .columns - (.zeros // 0))"' out/config.json >groups
    pimstat --tsv crossbars out | tail -n +2 | cut -f5,6 | paste groups - >fills
    while read -r file weights crossbars fill; do
        equal "$(od -Anone -v -tf4 -w4 "out/$file" | grep -cvx ' *0')" "$weights"
        close "$fill" "100 * $weights / ($crossbars * 20 * 128)" 0.02
    done <fills
}

@test "pimsim gives the area, and TOPS from the network's multiply-adds" {
    model=$ROOT/pipelines/digits/model.onnx
    pimcc --chip isaac --weight-bits 4 -o prog "$model"
    macs=$(onnx2spat "$model" | pimstat --tsv summary | awk '$1 == "macs" { print $2 }')
    equal "$(reported '[.macs, .macs_of, .area_mm2, .origins.adc, .origins.vector]' --timing-only)" \
        "[$macs,\"network\",$(sheet .area_mm2 isaac),\"stated\",\"estimated\"]"
    close "$(reported '.tops * .latency_ns * 1000' --timing-only --rounds 3)" "6 * $macs"
    close "$(reported '.tops_per_w * .energy_pj' --timing-only --rounds 3)" "6 * $macs"
    close "$(reported '.tops / .tops_per_mm2' --timing-only)" "$(sheet .area_mm2 isaac)"
    close "$(reported .fill_pct --timing-only)" \
        "$(pimstat --tsv crossbars prog | awk 'NR > 1 { sum += $5 * $6; all += $5 } END { print sum / all }')" 0.01
    pimsim --timing-only --set adc_resolution=6 prog | grep -E '^  adc .* scaled$'
}

@test "energy follows the rows and columns in use, but on pimsim-nn's chips" {
    described '.dac_count = 16'
    program 'mvmul mbiw=8'
    energies='.components_pj | [.dac, .adc, .crossbar]'
    read -r dac adc cell hold < <(pimchip --json chip.json | jq -r '.components |
        [.dac.energy_pj, .adc.energy_pj + .shift_adder.energy_pj + .output_buffer.energy_pj, .cell.energy_pj, .sample_hold.energy_pj] | @tsv')
    # 8 passes over 2 rows and 12 columns of cells, which take one of the four turns of the DACs.
    close "$(reported "$energies | .[0]")" "8 * 2 * $dac"
    close "$(reported "$energies | .[1]")" "8 * 12 * $adc"
    close "$(reported "$energies | .[2]")" "8 * 12 * (2 * $cell + $hold)"
    close "$(reported "$energies | .[1]" --as-pimsim-nn)" "8 * 4 * 128 * $adc"
    equal "$(reported "$energies" --set by_components=false)" "$(reported "$energies" --as-pimsim-nn)"
}

@test "a program of nothing but products nears the data sheet's peak, and never passes it" {
    for name in default isaac puma hermes neurram jia; do
        pimchip --json --bits 8 --set core_cnt=1 $name >sheet.json
        # Four groups where there is room, so that one multiplies while another writes its results.
        read -r groups each < <(spatmerge --chip $name --print-chip |
            jq -r '.. | .xbar_array_count? // empty | if . < 4 then "1 \(.)" else "4 \(. / 4)" end')
        program "$(for ((i = 0; i < 16 * groups; i++)); do
            echo "sldi rd=0 imm=$((8192 * (1 + i % groups))); mvmul rd=0 rs1=2 mbiw=8 group=$((i % groups))"
        done)"
        configure "{core_cnt, array_group_map: {core0: [range($groups) | $each]}}"
        rm prog/chip.json
        pimsim --json --chip $name --set core_cnt=1 prog >run.json
        jq -se '(.[0].tops / .[1].peak_tops | debug) as $share | $share > 0.75 and $share <= 1' run.json sheet.json
        close "$(jq '.components_pj | .crossbar + .dac + .adc' run.json) / $(jq .macs run.json)" \
            "$(jq '(.peak_power_mw - .static_power_mw) / .peak_tops / 500' sheet.json)"
    done
}
