#!/usr/bin/env bats
# Programs that write crossbars: networks that run in phases, and matmuls on crossbars.

load ../helpers/common
load ../helpers/stages

SMALL=(--core-count 2 --crossbar-size 16 --crossbar-count 4)

# dense BATCH: three layers of 64 x 64 weights, which are 48 of SMALL's crossbars.
dense() {
    model dense <<END
input x [$1,64]
const u [64,64]
const v [64,64]
const w [64,64]
a = MatMul x u
b = Relu a
c = MatMul b v
d = Relu c
y = MatMul d w
output y
END
}

@test "a network that does not fit runs in phases, and each sample is right" {
    small_cnn
    spatmerge "${SMALL[@]}" --report cnn.spat 2>report | after_merge -o out
    grep '^phases' report
    computes cnn.spat out 20
    pimsim out | head -5 | grep 'each round writes'
    [[ $(pimsim --json out | jq .crossbars) == 8 ]]
}

@test "a chip with no cost for writes is refused, with both remedies" {
    dense 1
    refuses 'would hold it, or it can run in phases if' spatmerge --chip "$FIXED_CHIP" "${SMALL[@]}" dense.spat
    refuses 'would hold it' spatmerge --resident "${SMALL[@]}" dense.spat
    refuses 'would hold it' spatmerge --base-isa "${SMALL[@]}" dense.spat
    spatmerge --chip "$FIXED_CHIP" --set row_write_latency=50 "${SMALL[@]}" dense.spat | after_merge -o out
    computes dense.spat out
}

@test "a write takes its rows' time and its cells' energy, and wears the cells" {
    dense 1
    spatmerge --core-count 1 --crossbar-size 16 --crossbar-count 1 --set rob_size=1 dense.spat | after_merge -o out
    figures() { pimsim --json --set "row_write_latency=$1" --set "cell_write_energy=$2" --set cell_endurance=960 out; }
    figures 100 1 >before
    figures 110 3 >after
    gain() { jq -s "map($1) | .[1] - .[0] | round" before after; }
    # 48 crossbars of 16 rows, and 12,288 weights of four cells.
    holds "($(gain .latency_ns) / (48 * 16 * 10) - 1)^2 < 0.01^2"
    [[ $(gain .components_pj.crossbar) == $((12288 * 4 * 2)) ]]
    [[ $(jq -c '.rewriting | [.weights, .rounds_to_wear_out]' after) == '[12288,20]' ]]
}

@test "a batch shares each write" {
    dense 1
    onnx2spat --batch 16 dense/model.onnx >dense.spat
    spatmerge "${SMALL[@]}" dense.spat | after_merge -o out
    computes dense.spat out
    pimsim --json out | jq -e '.rewriting.weights <= 12288 and .macs == 16 * 12288 and
        (.throughput_per_s * .latency_ns / 1e9 | round) == 16'
}

@test "loading overlaps with work if the core reorders" {
    dense 16
    spatmerge "${SMALL[@]}" --set row_write_latency=1000 dense.spat | after_merge -o out
    holds "$(pimsim --json out | jq .latency_ns) < 0.7 * $(pimsim --json --set rob_size=1 out | jq .latency_ns)"
}

@test "steps that share weights find them again after other layers have overwritten them" {
    model steps <<END
input x [1,32]
const u [32,32]
const v [32,32]
const w [32,32]
a = MatMul x u
b = MatMul a v
c = MatMul b w
d = MatMul c u
y = MatMul d v
output y
END
    spatmerge --core-count 1 --crossbar-size 16 --crossbar-count 4 steps.spat | after_merge -o out
    computes steps.spat out 2
}

@test "each write has errors of its own, whatever the threads" {
    model one <<<$'input x [1,32]\nconst w [32,32]\ny = MatMul x w\noutput y'
    # shellcheck disable=SC2046 # a word for each element
    hex_npy twice.npy f4 2,32 False $(yes 3F800000 | head -64)
    # differ CROSSBARS: how many different results a sample gives in two rounds.
    differ() {
        spatmerge --core-count 1 --crossbar-size 16 --crossbar-count "$1" one.spat | after_merge -o out
        pimsim --device quantized --device-set "${ERROR:-programming_noise=0.1}" -i twice.npy -o "$2" "${@:3}" out >/dev/null
        tail -c 256 "$2/output_0.npy" | od -An -v -w128 -tx4 | sort -u | wc -l
    }
    [[ $(differ 4 resident) == 1 && $(differ 1 rewritten --threads 2) == 2 && $(differ 1 again --threads 1) == 2 ]]
    cmp rewritten/output_0.npy again/output_0.npy
    [[ $(ERROR=stuck_on=0.1 differ 1 stuck) == 1 ]]
}

@test "a plan of phases gives the same program again, and so does an edited schedule's lowering" {
    small_cnn
    spatmerge "${SMALL[@]}" --write-plan plan.json cnn.spat >first.sched
    jq -e '.phases.ring >= .phases.crossbars' plan.json
    spatmerge "${SMALL[@]}" --plan plan.json cnn.spat >second.sched
    cmp <(pimdis first.sched | grep '^task\|^group') <(pimdis second.sched | grep '^task\|^group')
    edited 'if .is == "lowered_from" then .checksum = 1 else . end' first.sched | after_merge >program
    computes cnn.spat program
    refuses 'runs the model in phases, but --resident' spatmerge "${SMALL[@]}" --resident --plan plan.json cnn.spat
    jq '.phases.ring = 5' plan.json >bad.json
    refuses '"ring" must be a whole number from 1 to 4' spatmerge "${SMALL[@]}" --plan bad.json cnn.spat
}

@test "a program that multiplies by overwritten or other weights is refused" {
    dense 1
    spatmerge "${SMALL[@]}" dense.spat | after_merge -o out
    spatrun --seed 1 -o in dense.spat
    changed() { rm -rf bad && cp -r out bad && jq "$1" out/config.json >bad/config.json; }
    changed '.groups.core0 |= map(if .ring then .first_crossbar = 0 else . end)'
    refuses 'that another has overwritten' pimsim bad
    changed '.groups.core0[-2:] |= [(.[0] + {address: .[1].address}), (.[1] + {address: .[0].address})]'
    refuses 'writes other weights than' pimsim -i in/input_0.npy bad
    changed '.groups.core0[-1].address += 1 | .memory_size += 1'
    refuses 'is no load within that group' pimsim -i in/input_0.npy bad
    refuses 'states no row_write_latency' pimsim --chip "$FIXED_CHIP" out
}

# Two heads of attention over 48 tokens.
attention() {
    model attention <<END
input q [2,48,16]
input k [2,16,48]
input v [2,48,16]
scores: s = MatMul q k
p = Softmax s axis=-1
mix: y = MatMul p v
output y
END
}

writes() { after_merge | pimsim --json | jq '.rewriting.computed_weights // 0'; }

@test "matmuls on crossbars are right at any width, on any size of crossbar, and in phases" {
    attention
    for options in '' '--sum-bits 8' '--weight-bits 4' '--crossbar-size 13' '--core-count 1 --crossbar-size 8 --crossbar-count 2'; do
        # shellcheck disable=SC2086
        spatmerge --matmuls crossbar $options attention.spat | after_merge -o out
        holds "$(pimsim --json out | jq .rewriting.computed_weights) >= 2 * 2 * 48 * 16"
        computes attention.spat out 6
    done
}

@test "the mapper moves matmuls to crossbars only where writes are fast and cells last" {
    attention
    sram=(--chip jia --crossbar-size 64 --crossbar-count 8 --core-count 2 --set vector_width=2)
    holds "$(spatmerge "${sram[@]}" attention.spat | writes) > 0"
    [[ $(spatmerge "${sram[@]}" --set row_write_latency=100000 attention.spat | writes) == 0 ]]
    [[ $(spatmerge "${sram[@]}" --set cell_endurance=1000000 attention.spat | writes) == 0 ]]
    [[ $(spatmerge "${sram[@]}" --matmuls vector attention.spat | writes) == 0 ]]
    refuses 'states no row_write_latency' spatmerge --chip "$FIXED_CHIP" --matmuls crossbar attention.spat
    spatmerge "${sram[@]}" --write-plan plan.json attention.spat >/dev/null
    holds "$(spatmerge "${sram[@]}" --plan plan.json attention.spat | writes) > 0"
    refuses 'but --matmuls is vector' spatmerge "${sram[@]}" --matmuls vector --plan plan.json attention.spat
}

@test "a device's errors reach computed weights" {
    attention
    spatrun --seed 1 --samples 4 -o in attention.spat
    snr() { pimsim --json --device quantized "$@" -i in/input_0.npy -i in/input_1.npy -i in/input_2.npy out | jq .output_snr_db; }
    spatmerge --matmuls vector attention.spat | after_merge -o out
    pimsim --device quantized -i in/input_0.npy -i in/input_1.npy -i in/input_2.npy out | grep '^digital  *100% '
    for sums in 8 16; do
        spatmerge --matmuls crossbar --sum-bits $sums attention.spat | after_merge -o out
        holds "$(snr) > 22 && $(snr --device-set programming_noise=0.2) < $(snr) - 6"
    done
}

@test "--batch gives each sample what the model gives it alone" {
    small_cnn
    attention
    model rows <<END
input x [3,4,5]
const w [5,2]
t = Transpose x perm=[1,0,2]
m = MatMul t w
s = Softmax m axis=0
y = Concat s m axis=0
output y
END
    for name in cnn attention rows; do
        rm -rf alone together
        spatrun --seed 1 --samples 3 -o alone $name.spat
        inputs=()
        for file in alone/input_*.npy; do
            inputs+=(-i "$file")
        done
        onnx2spat --batch 3 $name/model.onnx | spatmerge | after_merge | pimsim "${inputs[@]}" -o together --json >report
        [[ $(jq .rounds report) == 1 ]]
        # The shapes differ by an axis of size 1, so the values get one header.
        { head -c 128 alone/output_0.npy && tail -c +129 together/output_0.npy; } >reshaped.npy
        pimcmp --absolute 1e-4 reshaped.npy alone/output_0.npy
    done
}

@test "computed weights keep the integers that the model gives them" {
    model quantised <<END
input q [24,16]
input k [16,24]
const scale [] 0.01
const zero:uint8 [] 100
a = QuantizeLinear q scale zero
b = QuantizeLinear k scale zero
c = DequantizeLinear a scale zero
d = DequantizeLinear b scale zero
y = MatMul c d
output y
END
    spatrun --seed 1 -o in quantised.spat
    spatmerge --matmuls crossbar --bits 4 --sum-bits 32 --set adc_resolution=12 quantised.spat | after_merge -o out
    pimsim --json --device quantized -i in/input_0.npy -i in/input_1.npy out |
        jq -e '.rewriting.computed_weights > 0 and (.output_snr_db // 999) > 100'
}
