#!/usr/bin/env bats
# Separate widths for weights, activations and sums: what they cost, and what the program then computes.

load ../helpers/common
load ../helpers/stages

DIGITS=$ROOT/pipelines/digits

# figure KEY SPATMERGE-OPTION...: of cnn.spat, on one core of the fixed chip.
figure() { spatmerge --chip "$FIXED_CHIP" --core-count 1 --im2col "${@:2}" cnn.spat | simulated "$1"; }

# snr PROGRAM INPUT: in decibels, on a chip that only rounds.
snr() { pimsim --json --device quantized --set adc_resolution=16 -i "$2" "$1" | jq .output_snr_db; }

digits_snr() { pimcc "$@" "$DIGITS/model.onnx" >program && snr program "$DIGITS/images.npy"; }

dense() {
    printf 'input x [1,128]\nconst w [128,512]\nconst v [512,512]\nfirst: a = MatMul x w\nb = Relu a\nsecond: y = MatMul b v\noutput y\n' |
        model dense
}

crossbars() { spatmerge --chip "$FIXED_CHIP" --core-count 1 "$@" dense.spat | after_merge -o out && jq '.array_group_map.core0 | add' out/config.json; }

@test "by default sums are 16-bit floats, and a ReLU narrows what feeds a crossbar" {
    dense
    spatmerge --core-count 1 dense.spat | after_merge --json -o out
    jq -e '.format == 2 and (.types[.inputs[0].type - 1] == {kind: "signed", bits: 8}) and
        (.types[.outputs[0].type - 1] == {kind: "float", bits: 16})' out/config.json
    # Each instruction, with the widths that it runs at.
    jq -r 'foreach .[] as $i (null; if $i.op == "setbw" then $i else . end; "\($i.op) \(.ibiw) \(.obiw)")' out/core_0.json >widths
    [[ $(grep -E '^(mvmul|vrs|vrelu)' widths | sort -u | xargs) == 'mvmul 8 16 vrsl 16 8' ]]
    [[ $(grep ^vvadd widths | cut -d' ' -f2 | sort -u) == 16 ]]
    computes dense.spat out 3
    rm out/core_0.pim
    computes dense.spat out 20
}

@test "an input keeps its precision until its offset is taken away" {
    printf 'input x [1,32]\nconst offset [] 101325\ny = Add x offset\noutput y\n' | model raise
    spatrun --seed 1 --samples 32 -o signal raise.spat
    printf 'input x [1,32]\nconst offset [] 101325\nconst w [32,32]\nc = Sub x offset\ny = MatMul c w\noutput y\n' | model centre
    spatmerge centre.spat | after_merge >program
    holds "$(snr program signal/output_0.npy) > 35"
}

@test "with sums as wide as the rest, a program has one width and no types" {
    small_cnn
    for bits in 8 16 32; do
        spatmerge --core-count 2 --bits $bits --sum-bits $bits cnn.spat | after_merge --json -o out
        jq -e ".format == 1 and .bits == $bits and .types == null" out/config.json
        jq -e 'map(select(.op == "setbw" or .op == "vrsu" or .op == "vrsl")) | length == 1' out/core_0.json
    done
}

@test "narrow weights save crossbars, narrow activations save passes, and wide sums cost" {
    dense
    [[ $(crossbars) == 20 && $(crossbars --weight-bits 4) == 10 && $(crossbars --weight-bits 2) == 5 ]]
    [[ $(crossbars --activation-bits 2) == 20 ]]
    small_cnn
    for key in latency_ns energy_pj; do
        holds "$(figure $key --activation-bits 2) < $(figure $key --activation-bits 4) && $(figure $key --activation-bits 4) < $(figure $key)"
        holds "$(figure $key --sum-bits 8) < $(figure $key) && $(figure $key) < $(figure $key --sum-bits 32)"
    done
}

@test "a plan sets the widths of a layer, and a written plan keeps them" {
    dense
    echo '{"layers": [{"name": "second", "weight_bits": 2, "activation_bits": 3, "sum_bits": 32}]}' >plan.json
    [[ $(crossbars --plan plan.json --write-plan full.json) == 8 ]]
    [[ $(jq -c '[.types[] | select(.kind == "float").bits] | sort' out/config.json) == '[16,32]' ]]
    pimdis out | grep 'setbw.* ibiw=3 obiw=32'
    computes dense.spat out 2
    holds "$(snr out expected/input_0.npy) > 3 && $(snr out expected/input_0.npy) < 20"
    [[ $(crossbars --plan full.json) == 8 ]]
    while IFS='|' read -r layer message; do
        echo "{\"layers\": [$layer]}" >plan.json
        refuses "$message" spatmerge --plan plan.json dense.spat
    done <<END
{"name": "third", "weight_bits": 4}|no layer is named 'third'
{"name": "first", "weight_bits": 20}|must be from 1 to 16, or 32
{"name": "first", "sum_bits": 12}|must be 8, 16 or 32
{"weight_bits": 4}|needs "node"
{"name": "first", "weight_bits": 4}, {"name": "first", "weight_bits": 2}|an earlier entry has made it 4
END
}

@test "each bit of weights or activations gains about 6 dB, and wide sums lose nothing" {
    for option in --weight-bits --activation-bits; do
        gain="($(digits_snr --bits 16 $option 8) - $(digits_snr --bits 16 $option 5)) / 3"
        holds "$gain > 4.5 && $gain < 7.5"
    done
    holds "$(digits_snr) > $(digits_snr --sum-bits 32) - 1 && $(digits_snr) > $(digits_snr --sum-bits 8) + 3"
    holds "$(digits_snr --bits 4 --sum-bits 8) > $(digits_snr --bits 4) - 1"
}

@test "a weight of one bit is its sign, times the column's mean magnitude" {
    printf 'input x [1,4]\nconst w [4,1] 0.1 -0.3 0.7 2.9\ny = MatMul x w\noutput y\n' | model signs
    spatmerge --weight-bits 1 --activation-bits 16 signs.spat | after_merge >program
    floats 1x4: 1 1 1 1 >ones.npy
    pimsim --device quantized --set adc_resolution=16 -i ones.npy -o actual program
    floats 1x1: 2 >expected.npy
    pimcmp actual/output_0.npy expected.npy
}

@test "the 16-bit float rounds to 10 significant bits, and saturates at both ends" {
    printf 'input x [6]\nconst two [] 2\ny = Mul x two\noutput y\n' | model double
    spatmerge double.spat | after_merge >program
    floats 6: 1023 1025 1027 -3e38 0 1e-12 >x.npy
    pimsim --device quantized -i x.npy -o actual program
    floats 6: 2046 2048 2056 -4290772992 0 1.86264515e-9 >expected.npy
    pimcmp --tolerance 0 actual/output_0.npy expected.npy
}

@test "a norm of a constant row is 0, however small its epsilon" {
    printf 'input x [1,4] 3 3 3 3\nconst gain [4] 1 1 1 1\ny = LayerNormalization x gain epsilon=1.0e-12\noutput y [1,4] 0 0 0 0\n' | model flat
    spatmerge flat.spat | after_merge | pimsim --device quantized -i flat/input_0.pb -o actual
    pimcmp actual/output_0.npy flat/output_0.pb
}

@test "a program that reads bytes at another width than it wrote is refused" {
    dense
    spatmerge --core-count 1 dense.spat | after_merge --json -o out
    spatrun --seed 1 -o expected dense.spat
    rm out/core_0.pim
    cp out/core_0.json good.json
    jq 'map(if .op == "st" then .element_bytes = 1 else . end)' good.json >out/core_0.json
    refuses 'reads elements of 1 bytes where ones of 2 were written' pimsim -i expected/input_0.npy out
    jq 'map(if .op == "setbw" and .otype then .obiw = 32 else . end)' good.json >out/core_0.json
    refuses 'a width is not that of its type' pimsim out
}

@test "a width that cannot be is bad usage" {
    for options in '--bits 17' '--weight-bits 64' '--sum-bits 4' '--bits 16 --sum-bits 8'; do
        # shellcheck disable=SC2086
        run -2 spatmerge $options /dev/null
    done
}

# A conv, a pool and a dense layer, as FORM says: float, qdq or qoperator. The weights' scale is 1/64.
quantised_cnn() {
    local weights
    weights=$(seq 144 | awk '{ printf "%d ", $1 * 37 % 256 - 128 }')
    {
        echo "input x [1,4,6,6]
const w:int8 [4,4,3,3] $weights
const v:int8 [16,9] $weights
const sw [] 0.015625
const sx [] 0.01
const sy [] 0.037
const z0:int8 [] 0
const zx:int8 [] 3
const zy:int8 [] -128"
        case $1 in
        float) echo "wi = Cast w to=1
wf = Mul wi sw
vi = Cast v to=1
vf = Mul vi sw
c = Conv x wf
r = Relu c
p = MaxPool r kernel_shape=[2,2] strides=[2,2]
f = Flatten p" ;;
        qdq) echo "wf = DequantizeLinear w sw z0
vf = DequantizeLinear v sw z0
xq = QuantizeLinear x sx zx
xd = DequantizeLinear xq sx zx
c = Conv xd wf
cq = QuantizeLinear c sy zy
cd = DequantizeLinear cq sy zy
p = MaxPool cd kernel_shape=[2,2] strides=[2,2]
pq = QuantizeLinear p sy zy
pd = DequantizeLinear pq sy zy
f = Flatten pd" ;;
        qoperator) echo "vf = DequantizeLinear v sw z0
xq = QuantizeLinear x sx zx
cq = QLinearConv xq sx zx w sw z0 sy zy
p = MaxPool cq kernel_shape=[2,2] strides=[2,2]
fq = Flatten p
f = DequantizeLinear fq sy zy" ;;
        esac
        printf 'y = MatMul f vf\noutput y\n'
    } | model "$1"
}

# exact SPAT SPATMERGE-OPTION...: a chip that only rounds gives what the interpreter gives.
exact() {
    spatmerge "${@:2}" "$1" | after_merge -o out
    computes "$1" out 8
    pimsim --device quantized --set adc_resolution=16 -i expected/input_0.npy -o actual out >/dev/null
    pimcmp --tolerance 1e-5 actual expected
}

scaled_types() { jq -c '[.types[] | select(.scale) | [.kind, .bits, .zero_point]]' out/config.json; }

@test "a width that a quantised model overrides draws a warning" {
    quantised_cnn qdq
    spatmerge --weight-bits 3 qdq.spat 2>&1 >/dev/null | grep 'keep the widths that the model states'
    [[ -z $(spatmerge qdq.spat 2>&1 >/dev/null) ]]
}

@test "a quantised model keeps its own types, is exact with 32-bit sums, and costs what its float original does" {
    quantised_cnn float
    for form in qdq qoperator; do
        quantised_cnn $form
        exact $form.spat --sum-bits 32 --bits 2
        [[ $(scaled_types) == '[["signed",8,3],["signed",8,-128]]' ]]
        for key in latency_ns energy_pj; do
            holds "$(spatmerge --core-count 1 $form.spat | simulated $key) <= 1.001 * $(spatmerge --core-count 1 float.spat | simulated $key)"
        done
        spatmerge --base-isa $form.spat | after_merge >program
        computes $form.spat program 2
        spatmerge --sum-bits 8 $form.spat | after_merge -o out
        jq -e '.format == 1' out/config.json
        computes $form.spat out 2
    done
}

@test "a Clip between quantiser and dequantiser gives the width" {
    model clipped <<END
input x [1,6]
const w [6,2] -3 2 0.3 -0.6 1.1 0.2 -2 0.8 1.3 -1.2 0.1 0.4
const s [] 0.25
const t [] 0.125
const z:int8 [] 0
const low:int8 [] -8
const narrow:int8 [] -3
const high:int8 [] 7
const three:int8 [] 3
xq = QuantizeLinear x t z
xc = Clip xq narrow three
xd = DequantizeLinear xc t z
wq = QuantizeLinear w s z
wc = Clip wq low high
wd = DequantizeLinear wc s z
y = MatMul xd wd
output y
END
    exact clipped.spat --sum-bits 32
    [[ $(scaled_types) == '[["signed",3,0]]' ]]
    pimdis out | grep 'mvmul.* mbiw=4'
}

@test "QONNX's quantisers round as their definition says, down to one bit" {
    model qonnx <<END
input x [1,4] -0.9 -0.1 0.375 2
const w [4,2] 0.3 -2 0 1 -0.1 5 7 -1
const s [] 0.25
const half [] 0.5
const zero [] 0
const one [] 1
const three [] 3
signed = qonnx.custom_op.general.Quant x s zero three signed=1 narrow=0
narrow = qonnx.custom_op.general.Quant x s zero three signed=1 narrow=1
shifted = qonnx.custom_op.general.Quant x s one three signed=0 narrow=0
floored = qonnx.custom_op.general.Quant x s zero three signed=1 narrow=0 rounding_mode=FLOOR
signs = qonnx.custom_op.general.BipolarQuant x half
ws = qonnx.custom_op.general.BipolarQuant w s
y = MatMul signs ws
output signed [1,4] -1 0 0.5 0.75
output narrow [1,4] -0.75 0 0.5 0.75
output shifted [1,4] -0.25 0 0.25 1.5
output floored [1,4] -1 -0.25 0.25 0.75
output y [1,2] -0.25 0
END
    for options in '--sum-bits 8' '--sum-bits 16'; do
        # shellcheck disable=SC2086
        spatmerge $options qonnx.spat | after_merge -o out
        pimsim -i qonnx/input_0.pb -o actual out
        for i in 0 1 2 3 4; do pimcmp actual/output_$i.npy qonnx/output_$i.pb; done
    done
    pimdis out | grep 'setbw.* ibiw=1 obiw=16'
    pimdis out | grep 'mvmul.* mbiw=1'
    pimsim --device quantized -i qonnx/input_0.pb -o actual out
    pimcmp actual/output_4.npy qonnx/output_4.pb
}

@test "indices stay exact on a chip with narrow numbers" {
    model indices <<END
input ids:int64 [1,3] 50257 1025 7
input x [1,3] 0.1 0.2 0.3
const next:int64 [] 1
const w [3,2]
a = Add ids next
y = ReduceSum a keepdims=0
z = MatMul x w
output y [] 51292
output z
END
    spatmerge --bits 2 indices.spat | after_merge >program
    pimsim --device quantized -i indices/input_0.pb -i indices/input_1.pb -o actual program
    pimcmp --tolerance 0 actual/output_0.npy indices/output_0.pb
}
