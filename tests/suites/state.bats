#!/usr/bin/env bats
# State between rounds. Random graphs with state are in property.bats.

load ../helpers/common
load ../helpers/stages
load ../helpers/programs
load ../helpers/sequences

# stateful NAME OPTION... <TEXT: NAME.spat.
stateful() {
    { echo "case $1" && cat; } | onnx_cases
    onnx2spat "${@:2}" "$1/model.onnx" >"$1.spat"
}

# Each state's next value is the other's, or their sum.
fibonacci() {
    stateful fibonacci "$@" <<END
input old_a:int64 [1]
input old_b:int64 [1]
new_a = Identity old_b
new_b = Add old_a old_b
output new_a
output new_b
END
}

# One step of attention with two heads. The scatters are as PyTorch's exporters write them.
attention() {
    stateful attention --state 'past_*=present_*' <<END
input x [1,2,1,8]
input past_position:int64 [1]
input past_keys [1,2,64,8]
input past_values [1,2,64,8]
const one:int64 [] 1
const shape:int64 [4] 1 2 1 8
const scale [] 0.5
at = Expand past_position shape
v = Relu x
append: present_keys = ScatterElements past_keys at x axis=2
present_values = ScatterElements past_values at v axis=2
t = Transpose present_keys perm=[0,1,3,2]
scaled = Mul t scale
scores: s = MatMul x scaled
p = Softmax s
mix: y = MatMul p present_values
present_position = Add past_position one
output y
output present_keys
output present_values
output present_position
END
}

# copies_past SCHEDULE: whether any task copies the state 'past'.
copies_past() { pimdis "$1" | grep '^task .*# past$'; }

@test "a program with no inputs yields a result for each round, from its first state" {
    fibonacci --state 'old_*=new_*' --output new_a
    npy one.npy 1 1
    spatrun --rounds 30 --state old_b=one.npy -o expected fibonacci.spat
    equal "$(numbers expected/output_0.npy | cut -d' ' -f1-6,30)" '1 1 2 3 5 8 832040'
    for widths in 16 8; do
        pimcc --sum-bits $widths fibonacci.spat |
            pimsim --device quantized --rounds 30 --state old_b=one.npy -o actual >/dev/null
        cmp actual/output_0.npy expected/output_0.npy
    done
}

@test "a state takes no input and is no output, unless --output names it" {
    fibonacci --state old_a=new_a
    equal "$(query '[.[] | select(.is == "input" or .is == "output" or .is == "state") | .is + " " + .name]' fibonacci.spat)" \
        '["input old_b","output new_b","state old_a"]'
    refuses 'name one with --output' fibonacci --state 'old_*=new_*'
}

@test "--state says what is wrong with its argument" {
    refuses "names no run-time input; those left are 'old_a', 'old_b'" fibonacci --state 'past*=new*'
    refuses "names input 'old_a' twice" fibonacci --state 'old_*=new_*' --state old_a=new_b
    refuses "'newer_a'" fibonacci --state 'old_*=newer_*'
    run -2 fibonacci --state 'old_*=new_a'
    run -2 fibonacci --state old_a
    refuses "feeds input 'old_a' to itself" fibonacci --state '*=*'
    refuses 'a state cannot grow' stateful growing --state past=present --output present <<END
input x [1,4]
input past [3,4]
present = Concat past x axis=0
output present
END
}

@test "a next value has its state's shape, but for axes of size 1, and is no float for an integer" {
    next_of() {
        stateful next --state "$1" --output y <<END
input past [4,8]
input count:int64 [4,8]
input x [8,4]
const axes:int64 [1] 0
dense = Relu x
y = Relu past
turned = Transpose y
lifted = Unsqueeze y axes
output y
END
    }
    refuses 'may differ only in axes of size 1' next_of past=dense
    refuses 'may differ only in axes of size 1' next_of past=turned
    refuses "'count', of type int64, the value 'y', of type float" next_of count=y
    next_of past=lifted
}

@test "a float counter that becomes an index counts past 1024 on a device" {
    stateful counter --state past=present <<END
input past [1]
const one [] 1
const table [3000,2]
present = Add past one
later = Add present one
row = Cast later to=7
y = Gather table row
output y
output present
END
    spatrun --rounds 2100 -o expected counter.spat
    pimcc counter.spat | pimsim --device quantized --rounds 2100 -o actual >/dev/null
    pimcmp actual expected
}

@test "a fixed-point softmax is finite while a long cache is still nearly all masked" {
    stateful masked --state past=present <<END
input past:int64 [1]
const one:int64 [] 1
const positions:int64 [1500] $(seq -s ' ' 0 1499)
const scores [1500]
const mask [] -10000
present = Add past one
is_later = Greater positions past
s = Where is_later mask scores
p = Softmax s
y = ReduceMax p
output y
output present
END
    pimcc --sum-bits 8 masked.spat | pimsim --device quantized --rounds 1500 -o results >report
    run -1 grep -E 'nan|inf' <(numbers results/output_0.npy)
    holds "$(numbers results/output_0.npy | cut -d' ' -f1) > 0.5"
}

@test "a device that loses a finite output says so" {
    stateful lost --state past=present <<END
input x [2]
input past [2]
present = Relu past
square = Mul x x
sum = Add square past
y = Log sum
output y
output present
END
    npy x.npy 2 0.001 100
    pimcc --sum-bits 8 lost.spat | pimsim --device quantized -i x.npy 2>errors >report
    grep 'infinite or NaN outputs where ideal arithmetic does not' errors
}

@test "a first state must name a state, and have its shape" {
    attention
    pimcc -o out attention.spat
    npy x.npy 1,2,1,8 $(seq 16)
    refuses "the states are 'past_position' (1), 'past_keys' (1x2x64x8)" pimsim -i x.npy --state keys=x.npy out
    refuses "has shape 1x2x1x8, but the state is 'past_keys'" pimsim -i x.npy --state past_keys=x.npy out
    refuses "sample 64: 'append' (ScatterElements) has the index 64" pimsim -i x.npy --rounds 70 out
}

@test "appending to a cache moves one row, and attention reads the cache where it lies" {
    attention
    pimcc --stop-after pimbuf attention.spat >pim1
    equal "$(query '[.[] | select(.is == "buffer" and .size >= 512) | .state > 0]' pim1)" '[true,true,true,true]'
    pimcc -o out pim1
    computes attention.spat out 20
}

@test "a cache that its core cannot hold stays in global memory, and still gains one row at a time" {
    attention
    pimcc --core-count 1 --set local_memory_config.memory_size=4096 --keep kept -o out attention.spat
    jq -e 'any(.states[]; .core == -1) and any(.states[]; .core == 0)' out/config.json
    pimdis kept/attention.pim2 | grep ' st g' >stores
    grep -E 'row\].* rows=64' stores
    computes attention.spat out 20
    # One head's keys alone are 1024 bytes.
    pimsim -i expected/input_0.npy --trace-values 0 out >trace
    stored=$(sed -n 's/.*\tround 1\t.*\tst .* size=\([0-9]*\).*/\1/p' trace | paste -sd+)
    holds "$stored > 32 && $stored < 256"
}

@test "every part of a cache gets its first value, wherever and however it is laid out" {
    attention
    npy keys.npy 1,2,64,8 $(seq -0.5 0.001 0.5235)
    npy values.npy 1,2,64,8 $(seq 1024)
    npy position.npy 1 40
    for memory in 1048576 4096 1024; do
        pimcc --check --samples 5 --state 'past_*=present_*' --core-count 2 --set local_memory_config.memory_size=$memory \
            --first-state past_keys=keys.npy --first-state past_values=values.npy \
            --first-state past_position=position.npy attention/model.onnx
    done
}

@test "caches that are stacked in one tensor are updated in place too" {
    stateful stacked --state past=present <<END
input x [1,1,4]
input at:int64 [1,1,1]
input past [2,8,4]
const shape:int64 [3] 1 1 4
i = Expand at shape
a,b = Split past axis=0 num_outputs=2
c = ScatterElements a i x axis=1
r = Relu x
d = ScatterElements b i r axis=1
present = Concat c d axis=0
y = Add c d
output y
output present
END
    spatmerge stacked.spat >sched
    run -1 copies_past sched
    pimcc -o out sched
    computes stacked.spat out 12
}

@test "each sequence of a batch appends whole rows at a position of its own" {
    stateful pair --state past=present <<END
input x [2,3,1,4]
input at:int64 [2,1,1,1]
input past [2,3,8,4]
const shape:int64 [4] 2 3 1 4
i = Expand at shape
present = ScatterElements past i x axis=2
y = Relu present
output y
output present
END
    equal "$(pimdis pair.spat | awk '$1 == "scatter" { print $3 }' | xargs)" '1x3x8x4 1x3x8x4'
    spatmerge pair.spat >sched
    run -1 copies_past sched
    npy x.npy 2,3,1,4 $(seq 24)
    npy at.npy 2,1,1,1 1 7
    pimcc sched | pimsim -i x.npy -i at.npy -o results >/dev/null
    equal "$(numbers results/output_0.npy | cut -d' ' -f4,5,8,9,37,101,125,192)" '0 1 4 0 5 0 13 24'
}

@test "a reader of the old cache sees it without the new row" {
    stateful old --state past=present <<END
input x [1,2]
input at:int64 [1,1]
input past [3,2]
present = ScatterND past at x
y = Sub present past
output y
output present
END
    copies_past <(spatmerge old.spat)
    npy x.npy 2,1,2 5 6 7 9
    npy at.npy 1,1 1
    pimcc old.spat | pimsim -i x.npy -i at.npy -o results >/dev/null
    equal "$(numbers results/output_0.npy)" '0 0 5 6 0 0 0 0 2 3 0 0'
}

@test "a device is calibrated on the whole sequence" {
    stateful sum --state past=present --output present <<END
input x [1,4]
input past [1,4]
const w [4,4] 1 0 0 0 0 1 0 0 0 0 1 0 0 0 0 1
grown = Add past x
present = MatMul grown w
output present
END
    npy x.npy 1,4 8 8 8 8
    pimcc sum.spat | pimsim --device quantized -i x.npy --rounds 100 -o results >/dev/null
    holds "$(numbers results/output_0.npy | cut -d' ' -f400) > 650"
}

@test "the inspectors show states and look-ups" {
    attention
    pimcc --keep kept -o out attention.spat
    pimdis attention.spat | grep -E '^state t[0-9]+ 1x2x64x8 next=.*# past_keys'
    pimdis kept/attention.pim2 | grep -E '^buffer .* keeps .*# past_values'
    pimdis out | grep -E '^state core [0-9]+ address=.*# past_position'
    for stage in kept/* out; do
        pimstat "$stage" >/dev/null
    done
    for stage in kept/*; do
        pimcat --data "$stage" | pimcat --pack | cmp - "$stage"
    done
}

@test "a state counts as live throughout the round" {
    attention
    pimcc --core-count 1 --stop-after pimcoalesce attention.spat >pim2
    holds "$(pimstat memory pim2 | awk '$1 == "peak_live_bytes" { print $2 }') > 4 * 512 * 2"
}

@test "damaged states are refused" {
    attention
    pimcc --keep kept -o prog attention.spat
    refuses 'missing, taken or of another size' pimbuf <(edited 'if .is == "buffer" and .state then .state = 1 else . end' kept/attention.pim0)
    refuses 'a next value of other sizes' spatmerge <(edited 'if .is == "state" then .next.sizes[-1] = 1 else . end' attention.spat)
    configure '.states[0].offset = 5000'
    refuses 'leaves the state' pimsim prog
}

@test "the bundled character model finishes its fables on the chip" {
    tell() { "$ROOT/pipelines/fables/tell.sh" "$@" >told && sed 1q told; }
    equal "$(tell)" "$(grep '^The owl' "$ROOT/pipelines/fables/fables.txt")"
    grep -E '^values .*rram' told
    equal "$(tell 'The f' --device ideal)" "$(grep '^The fox' "$ROOT/pipelines/fables/fables.txt")"
    run -2 tell é
    tell --help | grep '^usage: tell.sh'
    equal "$(tell --device ideal)" "$(grep '^The owl' "$ROOT/pipelines/fables/fables.txt")"
}
