#!/usr/bin/env bats
# Overlapped rounds: what --goal throughput makes, and what each later tool does with a lag.

load ../helpers/common
load ../helpers/stages
load ../helpers/toolbox

interval() { simulated interval_ns --rounds 12; }

# A chain of convs, with a skip connection around all but the first.
deep_cnn() {
    model deep < <(
        echo 'input x [1,8,10,10]'
        for i in 1 2 3 4 5 6 7 8; do echo "const w$i [8,8,3,3]"; done
        echo 'c1 = Conv x w1 pads=[1,1,1,1]'
        for i in 2 3 4 5 6 7 8; do echo "c$i = Conv c$((i - 1)) w$i pads=[1,1,1,1]"; done
        printf 'y = Add c8 c1\noutput y\n'
    )
}

# lagging LOAD-LAG STORE-LAG: the records of a copy from the input to the output, with the store first.
lagging() {
    cat <<END
{"is":"buffer","core":0,"size":16}
{"is":"kernel","op":"ld","length":16} {"is":"kernel","op":"st","length":16}
{"is":"call","kernel":1,"on":[1,0],"lag":$2} {"is":"call","kernel":0,"on":[0,0],"lag":$1}
END
}

@test "a deep network's interval nears its work spread evenly, and each sample gets its own result" {
    deep_cnn
    spatmerge --chip "$FIXED_CHIP" --core-count 16 --goal throughput --report deep.spat >deep.sched 2>report
    after_merge -o out <deep.sched
    holds "$(jq .delay out/config.json) > 1"
    computes deep.spat out 9
    holds "$(interval <deep.sched) < 1250 * $(grep -oP '^spread +\K[\d.]+' report)"
    near "$(interval <deep.sched)" "$(query 'map(.predicted_ns // empty)[0]' deep.sched)" 0.05
    holds "1.3 * $(interval <deep.sched) < $(spatmerge --chip "$FIXED_CHIP" --core-count 16 deep.spat | interval)"
}

@test "a chain of layers that fills the chip nears its peak" {
    model chain < <(
        echo 'input x0 [64,128]'
        for i in $(seq 8); do echo "const w$i [128,128]"; done
        for i in $(seq 8); do echo "x$i = MatMul x$((i - 1)) w$i"; done
        echo 'output x8'
    )
    spatmerge --chip neurram --core-count 8 --goal throughput chain.spat >chain.sched
    holds "$(simulated '["macs"] * 2 / .interval_ns / 1000' --rounds 12 <chain.sched) > 0.93 * $(pimchip --json --bits 8 --set core_cnt=8 neurram | jq .peak_tops)"
}

@test "only the throughput goal gives a delay" {
    deep_cnn
    for goal in latency energy; do
        spatmerge --goal $goal deep.spat | after_merge -o out
        jq -e 'has("delay") | not' out/config.json
    done
}

@test "the delay adds to the rounds of a run, and to the latency of a sample" {
    deep_cnn
    spatmerge --core-count 16 --goal throughput deep.spat | tee deep.sched | after_merge -o out
    delay=$(jq .delay out/config.json)
    spatrun --seed 1 --samples 4 -o expected deep.spat
    pimsim --json -i expected/input_0.npy out >run.json
    jq -e ".delay == $delay and .rounds == 4 + $delay" run.json
    near "$(jq .sample_latency_ns run.json)" "$(pimsim --json --timing-only --rounds $((delay + 1)) out | jq .latency_ns)" 1e-9
    pimsim out | grep -q "^delay  *$delay rounds"
    after_merge <deep.sched | pimsim -i expected/input_0.npy -o actual >/dev/null
    pimcmp --absolute 1e-4 actual expected
}

@test "the rounds that fill and drain change neither calibration nor errors" {
    digits=$ROOT/pipelines/digits
    for sums in 8 16; do
        for goal in latency throughput; do
            pimcc --goal $goal --sum-bits $sums -o $goal "$digits/model.onnx"
            pimsim --json -i "$digits/images.npy" --labels "$digits/labels.npy" $goal >$goal.json
        done
        jq -e '.delay > 0' throughput.json
        near "$(jq .output_snr_db throughput.json)" "$(jq .output_snr_db latency.json)" 0.05
    done
}

@test "a value that must outlive a round is copied, and one that need not is left in place" {
    deep_cnn
    spatmerge --core-count 16 --goal throughput deep.spat >deep.sched
    # Any order of the turns is right, and the reverse one needs many copies.
    pimcat --data deep.sched | jq -cs '(map(.is == "turn") | index(true)) as $first |
        (map(select(.is == "turn") | del(.iterations)) | reverse) as $turns | .[$first:$first + ($turns | length)] = $turns | .[]' |
        pimcat --pack >reversed.sched
    after_merge <reversed.sched >program
    computes deep.spat program 7
    holds "$(spat2pim reversed.sched | calls | grep -c lmv) > $(spat2pim deep.sched | calls | grep -c lmv)"
}

@test "a buffer that is carried over keeps its address" {
    # A sample is done with buffer 0 when it needs buffer 1, but buffer 0 then holds the next sample.
    pim pim0 <<END | pimbuf | pimcoalesce | pimemit -o out
{"is":"buffer","core":0,"size":16} {"is":"buffer","core":0,"size":16}
{"is":"kernel","op":"ld","length":16} {"is":"kernel","op":"st","length":16}
{"is":"kernel","op":"lldi","length":16} {"is":"kernel","op":"st","length":8}
{"is":"call","kernel":1,"on":[1,0],"lag":1} {"is":"call","kernel":0,"on":[0,0],"lag":0}
{"is":"call","kernel":2,"on":[1],"lag":1} {"is":"call","kernel":3,"on":[1,1],"lag":1}
END
    floats 3,16: {1..48} >x.npy
    zeros=(0 0 0 0 0 0 0 0)
    floats 3,16: "${zeros[@]}" {9..16} "${zeros[@]}" {25..32} "${zeros[@]}" {41..48} >expected.npy
    pimsim -i x.npy -o actual out
    pimcmp actual/output_0.npy expected.npy
}

@test "every stage of an overlapped program can be inspected, and pimcc checks it" {
    deep_cnn
    spatmerge --core-count 16 --goal throughput deep.spat | tee sched | spat2pim | tee pim0 | pimbuf | tee pim1 | pimcoalesce | tee pim2 | pimemit >program
    for stage in sched pim0 pim1 pim2 program; do
        pimstat $stage >/dev/null
        pimplot timeline $stage >timeline.svg
    done
    holds "$(pimdis pim2 | grep -c ' lag=') > 0"
    pimplot memory pim2 >memory.svg
    pimcc --check --goal throughput --samples 5 deep/model.onnx
}

@test "lags that would mix samples are refused" {
    lagging 1 1 | pim pim0 >late-load
    refuses 'call 0 reads a buffer that nothing has written' pimbuf late-load
    lagging 1 2 | pim pim0 >late-load
    refuses 'call 1 loads an input at a lag above 0' pimbuf late-load
    lagging 0 2 | pim pim0 >long-life
    refuses 'buffer 0 is still needed when the next round writes it' pimbuf long-life
    lagging 0 64 | pim pim0 >long-lag
    refuses 'call 0 has a lag that is negative or over the limit' pimbuf long-lag
    lagging 0 1 | pim pim0 | pimbuf | pimcoalesce | pimemit -o out
    jq '.delay = 0' out/config.json >config.json && mv config.json out
    refuses 'has a lag that is not from 0 to the delay' pimsim out
}

@test "a small memory gets a shorter pipeline, or none" {
    deep_cnn
    for bytes in 512 1024 2048 4096 65536; do
        spatmerge --chip "$FIXED_CHIP" --core-count 8 --goal throughput --set local_memory_config.memory_size=$bytes deep.spat |
            after_merge >program
        computes deep.spat program 5
        delays[bytes]=$(pimsim --timing-only --json program | jq .delay)
    done
    holds "${delays[512]} < ${delays[65536]}"
}

@test "rounds that write crossbars do not overlap" {
    deep_cnn
    spatmerge --goal throughput --core-count 2 --crossbar-size 32 --crossbar-count 2 --crossbars-only deep.spat | after_merge -o out
    holds "$(pimdis out | grep -c mvwr) > 0"
    jq -e 'has("delay") | not' out/config.json
}
