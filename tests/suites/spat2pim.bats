#!/usr/bin/env bats
# From tasks to calls, and the checks on a schedule.

load ../helpers/common
load ../helpers/stages

@test "one core loads, computes and stores, and sends nothing" {
    printf 'input x [16]\ny = Tanh x\noutput y\n' | model tanh
    [[ $(spatmerge --core-count 1 tanh.spat | spat2pim | calls) == $'ld 16 [0,0] [0,0]\nvtanh 16 [1,0] [0,0]\nst 16 [1,1] [0,0]' ]]
}

@test "a task that is moved to another core gets its operand by a send" {
    printf 'input x [16]\ny = Tanh x\noutput y\n' | model tanh
    echo '{"posts": false, "relays": false}' >plan.json
    spatmerge --core-count 2 --plan plan.json tanh.spat | edited 'if .is == "task" then .core = .id else . end' >moved.sched
    [[ $(spat2pim moved.sched | calls | cut -d' ' -f1 | xargs) == 'ld vtanh send st' ]]
}

@test "a sliding window loads each input row once" {
    model conv <<END
input x [1,8,20,10]
const w [8,8,3,3]
y = Conv x w
output y
END
    spatmerge --core-count 1 --im2col conv.spat | spat2pim >conv.pim0
    [[ $(calls conv.pim0 | awk '$1 == "ld" { sum += $2 } END { print sum }') == 1600 ]]
}

@test "loops stay rolled, and tiles share kernels" {
    small_cnn
    spatmerge --chip "$FIXED_CHIP" --core-count 2 cnn.spat | spat2pim >cnn.pim0
    [[ $(query 'any(.[]; .op == "mvmul" and .loops[0] > 1)' cnn.pim0) == true ]]
    holds "$(query 'map(select(.is == "call")) | length' cnn.pim0) > 3 * $(query 'map(select(.is == "kernel")) | length' cnn.pim0)"
}

@test "any list of turns, and any cores, give a right program that cannot deadlock" {
    small_cnn
    spatmerge --core-count 5 --crossbar-count 500 cnn.spat | pimcat --data >cnn.json
    # shellcheck disable=SC2016 # jq's variable
    for change in 'map(select(.is != "turn"))' \
        '(map(select(.is == "turn")) | reverse | map(.steps = 1)) as $turns | .[:1] + $turns + (.[1:] | map(select(.is != "turn")))' \
        'map(if .is == "task" then .core = .id * 7 % 5 else . end)'; do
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
turn|.task = -1|turn 0 names no task
layout|.strides[1] = 0|does more than permute it
target|.bits = 4|bits must be 8, 16 or 32
chip_matrix|.xbar_array_count = 1|crossbars
END
}
