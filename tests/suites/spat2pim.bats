#!/usr/bin/env bats
# From tasks to jobs to calls, and the checks on a mapping.

load ../helpers/common
load ../helpers/stages

@test "one core loads, computes and stores, and sends nothing" {
    printf 'input x [16]\ny = Tanh x\noutput y\n' | model tanh
    [[ $(spatmerge --core-count 1 tanh.spat | spat2pim | opcodes) == 'ld vtanh st' ]]
}

@test "a task that is moved to another core gets its operand by a send" {
    printf 'input x [16]\ny = Tanh x\noutput y\n' | model tanh
    echo '{"posts": false, "relays": false}' >plan.json
    spatmerge --core-count 2 --plan plan.json tanh.spat | edited 'if .is == "task" then .core = .id else . end' >moved.sched
    [[ $(spat2pim moved.sched | opcodes) == 'ld vtanh send st' ]]
}

@test "an edit of a node takes effect, and a stream that is not edited keeps its jobs" {
    printf 'input x [16]\ny = Tanh x\noutput y\n' | model tanh
    spatmerge --core-count 1 tanh.spat >tanh.sched
    [[ $(edited '(.steps[]?.op) = "sigmoid"' tanh.sched | spat2pim | opcodes) == 'ld vsigm st' ]]
    [[ $(edited 'select(.is == "kernel" and .op == "vtanh").op = "vrelu"' tanh.sched | spat2pim | opcodes) == 'ld vrelu st' ]]
}

@test "a sliding window loads each input row once" {
    model conv <<END
input x [1,8,20,10]
const w [8,8,3,3]
y = Conv x w
output y
END
    spatmerge --core-count 1 --im2col conv.spat | spat2pim >conv.pim0
    [[ $(calls conv.pim0 | awk -F= '/: ld / { sum += $2 } END { print sum }') == 1600 ]]
}

@test "an infinite input reaches only the outputs whose windows hold it" {
    model conv <<END
input x [1,1,12,12]
const shift [] 0.9
const w [1,1,3,3] 1 2 3 4 5 6 7 8 9
shifted = Add x shift
r = Relu shifted
logarithm = Log r
c = Conv logarithm w
y = IsInf c
output y
END
    spatmerge --core-count 1 conv.spat | after_merge >program
    for samples in 1 32; do
        spatrun --seed 1 --samples $samples -o "expected$samples" conv.spat
        pimsim -i "expected$samples/input_0.npy" -o actual program >/dev/null
        pimcmp actual "expected$samples"
    done
}

@test "loops stay rolled, and tiles share kernels" {
    small_cnn
    spatmerge --chip "$FIXED_CHIP" --core-count 2 --im2col cnn.spat | spat2pim >cnn.pim0
    [[ $(query 'any(.[]; .op == "mvmul" and .loops[0] > 1)' cnn.pim0) == true ]]
    holds "$(query 'map(select(.is == "call")) | length' cnn.pim0) > 3 * $(query 'map(select(.is == "kernel")) | length' cnn.pim0)"
}

@test "any list of turns, and any cores, give a right program that cannot deadlock" {
    small_cnn
    spatmerge --core-count 5 --crossbar-count 500 cnn.spat | pimcat --data >cnn.json
    # shellcheck disable=SC2016 # jq's variable
    for change in 'map(select(.is != "turn"))' \
        '(map(select(.is == "turn")) | reverse | map(.iterations = 1)) as $turns | .[:1] + $turns + (.[1:] | map(select(.is != "turn")))' \
        'map(select(.is != "job") | if .is == "task" then .core = .id * 7 % 5 else . end)'; do
        jq -cs "$change | .[]" cnn.json | pimcat --pack | after_merge >program
        computes cnn.spat program 2
    done
}

@test "a faulty schedule is refused" {
    small_cnn
    spatmerge --core-count 4 cnn.spat >cnn.sched
    while IFS='|' read -r kind change message; do
        edited "if .is == \"$kind\" then $change else . end" cnn.sched >bad.sched
        refuses "$message" spat2pim bad.sched
    done <<END
task|.core = 4|task 0 is on a core that the chip lacks
task|.start[0] += 1|do not tile it
block|.rows.step = 0|has a block that does not suit its windows
block|.band = 17|needs bands of 1 to 16 rows
block|empty|has no block
turn|.job = -1|turn 0 names no job
job|del(.after)|lacks its read_after_write dependence on job
job|.after = [{job: .id}]|job 0 must list earlier jobs
job|.calls = 0|job 0 has no calls
method|.method = "crossbar"|cannot have the method crossbar
type|.bits = 0|type 0 needs 1 to 16 bits
layout|.strides[1] = 0|does more than permute it
target|.bits = 20|bits must be 8, 16 or 32
chip_matrix|.xbar_array_count = 1|crossbars
END
}

@test "a post is signalled to its readers, and guarded against the next round" {
    small_cnn
    echo '{"posts": true}' >plan.json
    spatmerge --chip "$FIXED_CHIP" --core-count 12 --set hop_latency=20 --plan plan.json cnn.spat >cnn.sched
    [[ $(query '[.[].after[]? | del(.job)] | unique' cnn.sched) == '[{},{"kind":"write_after_read","distance":1}]' ]]
    [[ $(spat2pim cnn.sched | opcodes) == *' st sync '*' wait ld '*' wait' ]]
    edited 'if .is == "job" and .after then .after |= map(select(.distance | not)) else . end' cnn.sched >bad.sched
    refuses 'lacks its write_after_read dependence' spat2pim bad.sched
}

@test "a dependence that is added by hand is kept, by a signal if need be" {
    small_cnn
    echo '{"posts": false}' >plan.json
    spatmerge --core-count 4 --plan plan.json cnn.spat >cnn.sched
    [[ $(spat2pim cnn.sched | opcodes) != *sync* ]]
    edited 'if .is == "job" and .id > 0 then .after += [{job: (.id - 1)}] else . end' cnn.sched >serial.sched
    holds "$(simulated latency_ns <serial.sched) > 2 * $(simulated latency_ns <cnn.sched)"
    after_merge <serial.sched >program
    computes cnn.spat program 2
}

@test "workers on one core add their partial sums before they send them" {
    printf 'input x [1,1024]\nconst w [1024,16]\nproduct: y = MatMul x w\noutput y\n' | model tall
    jq -n '{posts: false, relays: false, layers: [{node: 2, name: "product", rows: "gather 1", columns: "gather 1", strips: 1,
        sample_lanes: 1, tap_rows: 1, tap_columns: 1, groups: 1, inputs: 128, outputs: 16, cores: [0, 1, 1, 1, 1, 1, 1, 1]}]}' >plan.json
    spatmerge --core-count 2 --plan plan.json tall.spat >tall.sched
    [[ $(spat2pim tall.sched | calls | grep -c send) == 1 ]]
    after_merge <tall.sched >program
    computes tall.spat program
}
