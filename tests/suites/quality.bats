#!/usr/bin/env bats
# Ceilings on the latency of a few small networks, so that no change makes the mapper worse unnoticed.
# Each is about 5% above what the mapper reaches. Lower it when the mapper improves.

load ../helpers/common
load ../helpers/stages
load ../helpers/toolbox

# within SPAT <TABLE: each row is a ceiling in nanoseconds, and options for spatmerge.
within() {
    local ceiling options
    while read -r ceiling options; do
        # shellcheck disable=SC2086
        holds "$(spatmerge --chip "$FIXED_CHIP" --sum-bits 8 $options "$1" | simulated latency_ns) <= $ceiling"
    done
}

@test "the bundled example keeps its latency" {
    onnx2spat "$ROOT/pipelines/digits/model.onnx" >digits.spat
    within digits.spat <<END
19100 --core-count 1
7500 --core-count 4
4600 --core-count 64
4200 --core-count 16 --set rob_size=8
END
}

@test "more cores never cost the bundled example over 2%" {
    onnx2spat "$ROOT/pipelines/digits/model.onnx" >digits.spat
    best=1e9
    for cores in 1 2 3 4 5 6 7 8 12 20 64 100 512; do
        ns=$(spatmerge --chip "$FIXED_CHIP" --core-count $cores digits.spat | simulated latency_ns)
        holds "$ns <= 1.02 * $best"
        best=$(jq -n "[$ns, $best] | min")
    done
}

@test "memory that a mapping does not need changes its latency by under 2%" {
    small_cnn
    for bytes in 32768 262144 16777216; do
        jq ".chip_config.core_config.local_memory_config.memory_size = $bytes" "$FIXED_CHIP" >chip.json
        spatmerge --chip chip.json --core-count 16 cnn.spat | simulated latency_ns
    done | jq -es 'length == 3 and max <= 1.02 * min'
}

@test "a small network's forecast is within 1%, or 6% with a reorder buffer" {
    onnx2spat "$ROOT/pipelines/digits/model.onnx" >digits.spat
    small_cnn
    for spat in digits.spat cnn.spat; do
        for case in 1:0.01 4:0.06 16:0.06; do
            spatmerge --chip "$FIXED_CHIP" --core-count 16 --set "rob_size=${case%:*}" $spat >mapped.sched
            holds "($(query 'map(.predicted_ns // empty)[0]' mapped.sched) / $(simulated latency_ns <mapped.sched) - 1) ^ 2 < ${case#*:} ^ 2"
        done
    done
}

@test "the forecast holds within 2% where many cores queue for the global port" {
    small_cnn
    jq '.chip_config.global_memory_config += {data_width: 8, read_latency_cycle: 20, write_latency_cycle: 20}' "$FIXED_CHIP" >chip.json
    echo '{"relays": false}' >plan.json
    spatmerge --chip chip.json --plan plan.json cnn.spat >mapped.sched
    near "$(query 'map(.predicted_ns // empty)[0]' mapped.sched)" "$(simulated latency_ns <mapped.sched)" 0.02
    spatmerge --chip chip.json --plan plan.json --goal throughput cnn.spat >mapped.sched
    near "$(query 'map(.predicted_ns // empty)[0]' mapped.sched)" \
        "$(jq -n "($(simulated latency_ns --rounds 40 <mapped.sched) - $(simulated latency_ns --rounds 20 <mapped.sched)) / 20")" 0.02
}

@test "a network without convs uses many cores too" {
    model pointwise <<END
input x [1,16,32,32]
a = Tanh x
b = Mul a x
c = Sigmoid b
y = Mul c a
output y
END
    latency() { spatmerge --chip "$FIXED_CHIP" --core-count "$1" pointwise.spat | simulated latency_ns; }
    holds "2 * $(latency 64) < $(latency 1)"
}

@test "a residual network keeps its latency" {
    small_cnn
    within cnn.spat <<END
29200 --core-count 2
9700 --core-count 16
19000 --core-count 16 --crossbar-size 32
END
}

@test "a depthwise network keeps its latency" {
    model mobile <<END
input x [1,16,24,24]
const expand [48,16,1,1]
const depthwise [48,1,3,3]
const project [24,48,1,1]
a = Conv x expand
b = Relu a
c = Conv b depthwise group=48 strides=[2,2] pads=[1,1,1,1]
d = Relu c
e = Conv d project
y = GlobalAveragePool e
output y
END
    within mobile.spat <<END
55200 --core-count 4
12200 --core-count 32
END
}

@test "an attention layer keeps its latency" {
    model attention <<END
input x [24,64]
const wq [64,64]
const wk [64,64]
const wv [64,64]
q = MatMul x wq
k = MatMul x wk
v = MatMul x wv
kt = Transpose k
scores = MatMul q kt
p = Softmax scores
y = MatMul p v
output y
END
    within attention.spat <<END
13700 --core-count 4
4000 --core-count 32
END
}

@test "an inverted bottleneck with a squeeze keeps its latency" {
    model squeeze <<END
input x [1,24,28,28]
const expand [96,24,1,1]
const depthwise [96,1,3,3]
const excite [96,96,1,1]
const project [24,96,1,1]
a = Conv x expand
b = Relu a
c = Conv b depthwise group=96 pads=[1,1,1,1]
p = GlobalAveragePool c
e = Conv p excite
s = Sigmoid e
d = Mul c s
y = Conv d project
output y
END
    within squeeze.spat <<END
72800 --core-count 16
26500 --core-count 64
END
}

@test "a transformer block keeps its latency" {
    model block <<END
input x [70,128]
const wq [128,64]
const wk [128,64]
const wv [128,64]
const up [64,256]
const down [256,128]
q = MatMul x wq
k = MatMul x wk
v = MatMul x wv
kt = Transpose k
scores = MatMul q kt
p = Softmax scores
a = MatMul p v
u = MatMul a up
r = Relu u
y = MatMul r down
output y
END
    within block.spat <<END
38500 --core-count 16
14100 --core-count 64
END
}

@test "a reorder buffer keeps its gain" {
    model plain <<END
input x [1,64,20,20]
const w [64,64,3,3]
const v [64,64,3,3]
a = Conv x w pads=[1,1,1,1]
b = Relu a
y = Conv b v pads=[1,1,1,1]
output y
END
    within plain.spat <<END
48500 --core-count 4 --set rob_size=16
18600 --core-count 16 --set rob_size=16
END
}
