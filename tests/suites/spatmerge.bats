#!/usr/bin/env bats
# Merging, blocks, placement, schedules, plans and goals.

load ../helpers/common
load ../helpers/stages

# layer_plan NAME FILTER <PLAN: only that layer, changed by the filter and free to go on any cores.
layer_plan() { jq "{layers: [.layers[] | select(.name == \"$1\" and .rows) | del(.cores) | $2]}"; }

@test "regions agree with plain enumeration" {
    [[ $(regions) == "3000 views in "* ]]
}

@test "chains of maps merge, and forks survive" {
    model chain <<END
input x [4,8]
a = Relu x
b = Tanh a
c = Sigmoid b
d = Tanh c
y = Add c d
output y
output b
END
    spatmerge --report chain.spat >chain.sched 2>report
    [[ $(query 'map(select(.kind == "map") | [.steps[].op])' chain.sched) == '[["relu","tanh"],["sigmoid","tanh","add"]]' ]]
    grep -q '5 nodes became 2' report
    # Each merged node keeps its own row in the tables.
    [[ $(spat2pim chain.sched | pimdis | awk '$3 ~ /^v/ { print $NF }' | sort -u | wc -l) == 5 ]]
    grep -q '3 x map into' report
    after_merge <chain.sched >program
    computes chain.spat program
}

@test "siblings become one conv, also when only one has a bias" {
    model twins <<END
input x [1,8,6,6]
const w1 [4,8,3,3]
const b1 [4]
const w2 [6,8,3,3]
const w3 [6,8,1,1]
a = Conv x w1 b1
b = Conv x w2
c = Conv x w3
output a
output b
output c
END
    spatmerge twins.spat >twins.sched
    [[ $(query 'map(select(.kind == "conv").inputs[1].sizes)' twins.sched) == '[[3,3,8,10],[1,1,8,6]]' ]]
    after_merge <twins.sched >program
    computes twins.spat program
}

@test "the steps of an LSTM share crossbars" {
    model lstm <<END
input x [40,1,32]
const w [1,128,32]
const r [1,128,32]
y = LSTM x w r hidden_size=32
output y
END
    spatmerge --core-count 2 --crossbar-count 1 lstm.spat | after_merge >program
    computes lstm.spat program
}

@test "every kind of block computes the same conv" {
    for attributes in 'pads=[1,2,2,1]' 'strides=[2,2] pads=[1,1,1,1]' 'dilations=[2,3] pads=[2,3,2,3]'; do
        model conv <<END
input x [2,6,9,11]
const w [4,3,3,3]
const b [4]
conv: y = Conv x w b group=2 $attributes
output y
END
        spatmerge --write-plan plan.json conv.spat >/dev/null
        for block in '"gather 1", "gather 1"' '"scatter 1", "scatter 1"' '"gather 2", "scatter 3"' '"scatter 2", "gather 4"'; do
            layer_plan conv "[$block] as [\$r, \$c] | del(.method) + {rows: \$r, columns: \$c, strips: 1, sample_lanes: 2, row_lanes: 1,
                tap_rows: 3, tap_columns: 3, groups: 2, inputs: 2, outputs: 2}" <plan.json >edited.json
            spatmerge --crossbar-size 16 --crossbar-count 200 --plan edited.json conv.spat >conv.sched
            [[ $(query '.[] | select(.is == "block") | [.rows, .columns] | map("\(if .scatters then "scatter" else "gather" end) \(.step)")' conv.sched) == "[${block/, /,}]" ]]
            after_merge <conv.sched >program
            computes conv.spat program
        done
    done
}

@test "replicas that take turns at the rows compute the same conv" {
    for attributes in 'pads=[1,2,2,1]' 'strides=[2,2] pads=[1,1,1,1]' 'dilations=[2,3] pads=[2,3,2,3]'; do
        model conv <<END
input x [2,6,19,8]
const w [4,6,3,3]
const b [4]
conv: c = Conv x w b $attributes
y = MaxPool c kernel_shape=[2,2]
output y
END
        spatmerge --write-plan plan.json conv.spat >/dev/null
        for lanes in 'rows: "gather 1", row_lanes: 4' 'rows: "gather 2", row_lanes: 3' 'rows: "scatter 1", row_lanes: 2' \
            'rows: "gather 1", row_lanes: 2, method: "vector_conv"'; do
            layer_plan conv "del(.method) + {columns: \"gather 1\", strips: 2, sample_lanes: 1, $lanes,
                tap_rows: 3, tap_columns: 3, inputs: 6, outputs: 4}" <plan.json >edited.json
            spatmerge --plan edited.json --write-plan again.json conv.spat | after_merge >program
            jq -e '.layers[] | select(.rows) | (.cores | length) == 2 * .row_lanes' again.json
            computes conv.spat program
        done
    done
    layer_plan conv '. + {rows: "gather 1", row_lanes: 20}' <plan.json >edited.json
    refuses '"row_lanes" must be a whole number from 1 to 19' spatmerge --plan edited.json conv.spat
}

@test "a small image on many cores is shared out by rows too" {
    small_cnn
    spatmerge --chip "$FIXED_CHIP" --core-count 64 --write-plan plan.json cnn.spat | after_merge >program
    jq -e 'any(.layers[]; .row_lanes > 1)' plan.json
    computes cnn.spat program
}

@test "a plan that only gives the widths in force leaves the mapping as it is" {
    small_cnn
    echo '{"layers": [{"name": "first", "sum_bits": 16}]}' >plan.json
    holds "$(spatmerge --plan plan.json cnn.spat | simulated latency_ns) == $(spatmerge cnn.spat | simulated latency_ns)"
}

@test "the vector unit computes the same conv, whatever its groups and shares" {
    local groups weights
    while read -r groups weights attributes; do
        model conv <<END
input x [2,6,9,11]
const w $weights
const b [$(jq '.[0]' <<<"$weights")]
conv: y = Conv x w b group=$groups $attributes
output y
END
        spatmerge --im2col --write-plan plan.json conv.spat >/dev/null
        for shares in '{strips: 1}' '{strips: 3, tap_rows: 2, tap_columns: 1, groups: 1, inputs: 1, outputs: 1}'; do
            layer_plan conv "$weights as [\$m, \$c, \$h, \$w] | . + {method: \"vector_conv\", tap_rows: \$h,
                tap_columns: \$w, groups: $groups, inputs: \$c, outputs: (\$m / $groups)} + $shares" <plan.json >edited.json
            spatmerge --plan edited.json conv.spat >conv.sched
            [[ $(query 'any(.is == "group")' conv.sched) == false ]]
            after_merge <conv.sched >program
            computes conv.spat program
        done
    done <<END
6 [6,1,3,3] pads=[1,2,2,1]
6 [6,1,5,5] strides=[2,2] pads=[2,2,2,2]
6 [6,1,2,3] dilations=[2,3] pads=[5,8,2,8]
6 [12,1,3,3] pads=[1,1,1,1]
2 [4,3,3,3] strides=[2,1]
1 [5,6,2,1]
END
    refuses 'which --crossbars-only and --im2col forbid' spatmerge --crossbars-only --plan edited.json conv.spat
    layer_plan conv '. + {method: "vector_conv", columns: "gather 2"}' <plan.json >edited.json
    refuses 'on the vector unit, "rows" and "columns" must be "gather 1"' spatmerge --plan edited.json conv.spat
    layer_plan conv '. + {method: "relay"}' <plan.json >edited.json
    refuses '"method" must be "crossbar" or "vector_conv"' spatmerge --plan edited.json conv.spat
}

@test "with a reorder buffer, duplicates of a worker's groups overlap its products" {
    model conv <<END
input x [1,200,6,8]
const w [16,200,1,1]
conv: y = Conv x w
output y
END
    local chip=(--chip "$FIXED_CHIP" --core-count 1 --set rob_size=16) duplicates times=()
    spatmerge "${chip[@]}" --im2col --write-plan plan.json conv.spat >/dev/null
    for duplicates in 0 2; do
        layer_plan conv ". + {strips: 1, inputs: 200, outputs: 16, duplicates: $duplicates}" <plan.json >edited.json
        spatmerge "${chip[@]}" --plan edited.json conv.spat >conv.sched
        [[ $(query 'map(select(.is == "group")) | length' conv.sched) == $((2 * (1 + duplicates))) ]]
        times+=("$(simulated latency_ns <conv.sched)")
        after_merge <conv.sched >program
        computes conv.spat program
    done
    holds "${times[1]} < 0.6 * ${times[0]}"
    layer_plan conv '. + {strips: 1, inputs: 200, outputs: 16, duplicates: 63}' <plan.json >edited.json
    refuses "one worker needs more than a core's" spatmerge "${chip[@]}" --plan edited.json conv.spat
}

@test "a depthwise conv leaves the crossbars, unless the options keep it there" {
    model depthwise <<END
input x [1,64,16,16]
const w [64,1,3,3]
y = Conv x w group=64 strides=[2,2] pads=[1,1,1,1]
output y
END
    groups() { spatmerge --chip "$FIXED_CHIP" --core-count 8 "$@" depthwise.spat | query 'any(.is == "group")'; }
    [[ $(groups --write-plan plan.json) == false && $(groups --plan plan.json) == false ]]
    [[ $(groups --crossbars-only) == true && $(groups --weight-bits 4) == true ]]
}

@test "rows of a tall image travel in bands" {
    model tall <<END
input x [1,4,250,6]
const w [4,4,3,3]
const v [4,4,3,3]
c = Conv x w pads=[1,1,1,1]
p = MaxPool c kernel_shape=[3,3] pads=[1,1,1,1]
y = Conv p v strides=[2,1]
output y
END
    spatmerge --core-count 4 tall.spat >tall.sched
    [[ $(query 'any(.[]; .band > 1) and any(.[]; .input_band > 1)' tall.sched) == true ]]
    after_merge <tall.sched >program
    computes tall.spat program
}

@test "the prediction is within 6% of the simulator, or 15% with a reorder buffer" {
    small_cnn
    while read -r error options; do
        # shellcheck disable=SC2086
        spatmerge $options cnn.spat >cnn.sched
        ratio="$(query '.[] | .predicted_ns // empty' cnn.sched) / $(simulated latency_ns <cnn.sched)"
        holds "$ratio > 1 - $error && $ratio < 1 + $error"
        after_merge <cnn.sched >program
        computes cnn.spat program
    done <<END
0.06 --set rob_size=1
0.06 --set rob_size=1 --scheduler peft
0.06 --set rob_size=1 --core-count 1
0.06 --set rob_size=1 --core-count 2 --set local_memory_config.memory_size=1024
0.15 --set rob_size=4
0.15 --chip isaac
0.15 --core-count 2 --set local_memory_config.memory_size=1024
END
}

@test "many cores beat one, and the search beats im2col" {
    small_cnn
    many=$(spatmerge --chip "$FIXED_CHIP" --core-count 16 cnn.spat | simulated latency_ns)
    holds "$(spatmerge --chip "$FIXED_CHIP" --core-count 1 cnn.spat | simulated latency_ns) > 4 * $many"
    spatmerge --chip "$FIXED_CHIP" --core-count 16 --im2col cnn.spat >im2col.sched
    [[ $(query 'map(select(.is == "block") | .rows, .columns) | unique' im2col.sched) == '[{"scatters":false,"step":1}]' ]]
    holds "$(simulated latency_ns <im2col.sched) > 1.2 * $many"
}

@test "each goal is the best at its own measure" {
    small_cnn
    declare -A latency interval energy
    for goal in latency throughput energy; do
        spatmerge --chip 0.1-puma --goal $goal cnn.spat >$goal.sched
        latency[$goal]=$(simulated sample_latency_ns <$goal.sched)
        energy[$goal]=$(simulated energy_pj --rounds "$(simulated 'delay + 1' <$goal.sched)" <$goal.sched)
        interval[$goal]="($(simulated latency_ns --rounds 16 <$goal.sched) - $(simulated latency_ns --rounds 8 <$goal.sched))"
    done
    holds "${latency[latency]} < ${latency[throughput]} && ${latency[latency]} < ${latency[energy]}"
    holds "${interval[throughput]} < ${interval[latency]} && ${interval[throughput]} < ${interval[energy]}"
    holds "${energy[energy]} < ${energy[latency]} && ${energy[energy]} < ${energy[throughput]}"
    after_merge <throughput.sched >program
    computes cnn.spat program 8
}

@test "more effort tries more, and gives the same bytes on every run" {
    small_cnn
    spatmerge --effort 8 --report cnn.spat >long.sched 2>long.report
    spatmerge --report cnn.spat >/dev/null 2>short.report
    cmp long.sched <(spatmerge --effort 8 cnn.spat)
    holds "$(grep -oP 'best of \K\d+' long.report) > $(grep -oP 'best of \K\d+' short.report)"
}

@test "a plan that is read back puts every worker where it was" {
    small_cnn
    spatmerge --write-plan first.json cnn.spat >/dev/null
    spatmerge --plan first.json --write-plan second.json cnn.spat >/dev/null
    cmp first.json second.json
    layer_plan classifier '. + {tap_rows: 1, tap_columns: 1, inputs: 288, outputs: 10, cores: [41, 42]}' <first.json >moved.json
    spatmerge --plan moved.json --report cnn.spat 2>report | after_merge >program
    grep -q '^classifier  *conv .* 41-42$' report
    computes cnn.spat program
}

@test "a plan that is read back gives the same bytes under every goal" {
    small_cnn
    for goal in latency throughput energy; do
        for options in '--core-count 5' '--core-count 300 --effort 4' '--chip puma' '--set local_memory_config.memory_size=2048'; do
            # shellcheck disable=SC2086
            spatmerge --goal $goal $options --write-plan plan.json cnn.spat >first.sched
            # shellcheck disable=SC2086
            spatmerge --goal $goal $options --plan plan.json --report cnn.spat 2>report | cmp first.sched
            grep -q 'best of 1 trial' report
        done
    done
    echo '{"settings": {"slack": 2}}' >plan.json
    refuses 'the setting "slack" must be a number from 0 to 1' spatmerge --plan plan.json cnn.spat
    echo '{"settings": {"haste": 2}}' >plan.json
    refuses 'there is no setting "haste"' spatmerge --plan plan.json cnn.spat
}

@test "both routes, on and off, compute the network in every round" {
    small_cnn
    for routes in '{"relays": true, "posts": true}' '{"relays": false, "posts": false}'; do
        echo "$routes" >plan.json
        spatmerge --core-count 12 --set hop_latency=20 --plan plan.json cnn.spat | after_merge -o out
        computes cnn.spat out 3
        holds "($(pimdis out | grep -cw sync) > 0) == $(jq '.posts | if . then 1 else 0 end' plan.json)"
    done
}

@test "a faulty plan is refused with its place" {
    small_cnn
    spatmerge --write-plan plan.json cnn.spat >/dev/null
    while IFS='|' read -r change message; do
        layer_plan second "$change" <plan.json >bad.json
        refuses "$message" spatmerge --core-count 64 --plan bad.json cnn.spat
    done <<END
.strips = 99|('second'): "strips" must be a whole number from 1 to
.rows = "fold 2"|"rows" must be like
.columns = "gather 13"|a step is from 1 to the 12 outputs
del(.rows)|lacks "rows"
{node: 1, cores: [0]}|has no workers of its own
.colour = 1|left unpacked: colour
.name = "other"|is the plan for another model?
.cores = [64]|from 0 to 63
.cores = [range(200) * 0]|but lists 200 cores
END
}

@test "a named chip that is too small says what it needs, and the default one grows" {
    small_cnn
    refuses 'crossbars of 8 x 8 weights, and the chip has 64 (64 cores of 1)' spatmerge --resident --chip default --crossbar-size 8 --crossbar-count 1 cnn.spat
    spatmerge --crossbar-size 8 --crossbar-count 1 --report cnn.spat 2>report | after_merge >program
    grep -q 'grown from 64 cores' report
    computes cnn.spat program
}

@test "a chip with exactly the crossbars that the message asks for holds the model" {
    small_cnn
    refuses 'and the chip has 40 (4 cores of 10)' spatmerge --resident --core-count 4 --crossbar-size 8 --crossbar-count 10 cnn.spat
    spatmerge --resident --core-count "$(grep -oP 'count \K\d+' refused.err)" --crossbar-size 8 --crossbar-count 10 cnn.spat | after_merge >program
    computes cnn.spat program
}

@test "the schedule keeps within a memory far smaller than one tensor" {
    model wide <<END
input x [1,8,96,32]
const w [8,8,3,3]
const v [8,8,3,3]
a = Conv x w pads=[1,1,1,1]
b = Conv a v pads=[1,1,1,1]
y = Add b x
output y
END
    for cores in 1 3; do
        for entries in 1 8; do
            spatmerge --core-count $cores --sum-bits 8 --set local_memory_config.memory_size=16384 \
                --set rob_size=$entries --report wide.spat 2>report | after_merge >program
            # A small spill may be the faster way, but a tensor has 24,576 bytes.
            holds "$(sed -n 's/.* and \([0-9]*\) bytes spilled/\1/p' report) <= 4096"
            computes wide.spat program
        done
    done
}

@test "--base-isa names the node that needs an extension" {
    printf 'input x [8]\nsquash: y = Softmax x\noutput y\n' | model softmax
    refuses "'squash' (Softmax) needs the extension exp" spatmerge --base-isa softmax.spat
    small_cnn
    spatmerge --base-isa cnn.spat >/dev/null
}

@test "an enormous network is refused at once" {
    printf 'case big\ninput x [2]\ny = Relu x\noutput y\n' | onnx_cases
    onnx2spat big/model.onnx | edited '(.shape, .sizes, .inputs[]?.sizes | values) = [2000000000]' >big.spat
    refuses 'need 8000000000 bytes of global memory' timeout 5 spatmerge big.spat
}

# A skip connection around a global pool must wait whole, and is larger than all of the cores' memories.
@test "what cannot stay in local memory is spilled, and a short memory is refused by spatmerge itself" {
    model gated <<END
input x [1,8,32,32]
const w [8,8,3,3]
a = Conv x w pads=[1,1,1,1]
g = GlobalAveragePool a
y = Mul a g
output y
END
    small=(--chip "$FIXED_CHIP" --core-count 2 --sum-bits 8 --set local_memory_config.memory_size=2048)
    spatmerge "${small[@]}" --report gated.spat 2>report | after_merge >program
    holds "$(grep -oP 'and \K\d+(?= bytes spilled)' report) >= 4096"
    computes gated.spat program 3
    refuses 'more local memory would spill less' spatmerge "${small[@]}" --set global_memory_config.memory_size=18000 gated.spat
    spatmerge "${small[@]}" --set "$(grep -oP 'global_memory_config.memory_size=\d+' refused.err)" gated.spat | after_merge >program
    computes gated.spat program
    refuses 'bytes of local memory at once' spatmerge --chip "$FIXED_CHIP" --set local_memory_config.memory_size=8 gated.spat
}

@test "a core of 128 bytes gets shares that it can hold" {
    small_cnn
    spatmerge --set local_memory_config.memory_size=128 --scheduler peft --report cnn.spat 2>report | after_merge >program
    grep -q 'ordered by dispatch' report
    computes cnn.spat program
}

@test "the plan of a chip that grew is read back, and cores that it overfills are named" {
    small_cnn
    small=(--crossbar-size 8 --crossbar-count 1)
    spatmerge "${small[@]}" --write-plan first.json cnn.spat >/dev/null
    spatmerge "${small[@]}" --plan first.json --write-plan second.json cnn.spat >/dev/null
    cmp first.json second.json
    jq '.layers[].cores[] = 0' first.json >crowded.json
    refuses "('first'): core 0 is given 2 crossbars so far, and has 1" spatmerge "${small[@]}" --plan crowded.json cnn.spat
}

@test "a map reads the rows that a resize repeats where they lie" {
    model upsample <<END
input x [1,32,120,4]
const w [32,32,1,1]
const scales [4] 1 1 2 2
a = Conv x w
b = Relu a
y = Resize b _ scales mode=linear
output y
END
    spatmerge --core-count 2 upsample.spat | after_merge >program
    computes upsample.spat program
}
