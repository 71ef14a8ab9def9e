#!/usr/bin/env bats
# What every stage does with a stream that is empty, cut, foreign, damaged or from the wrong stage.

load ../helpers/common
load ../helpers/stages

TOOLS=(spatmerge spat2pim pimbuf pimcoalesce pimemit)

# Leaves each tool's input as TOOL.in.
stages() {
    small_cnn
    cp cnn.spat spatmerge.in
    for i in 0 1 2 3; do
        "${TOOLS[i]}" "${TOOLS[i]}.in" >"${TOOLS[i + 1]}.in"
    done
}

@test "empty, cut and foreign input gets one clear message" {
    stages
    echo 'plain text' >text
    for tool in "${TOOLS[@]}"; do
        refuses 'is empty' "$tool" /dev/null
        refuses 'is not a pimutils stream' "$tool" text
        refuses 'run onnx2spat first' "$tool" cnn/model.onnx
        refuses 'pimcat --pack' "$tool" <(pimcat "$tool.in")
        refuses 'No such file' "$tool" missing
        refuses 'goes on after its end record' "$tool" <(cat "$tool.in" "$tool.in")
        for kept in 200 -3000 -1; do
            refuses 'cut short' "$tool" <(head -c $kept "$tool.in")
            [[ $(wc -l <refused.err) == 1 ]]
        done
    done
}

@test "a stream from the wrong stage names the tools that are missing" {
    stages
    refuses 'the pipe is missing spatmerge' spat2pim spatmerge.in
    refuses 'the pipe is missing spat2pim | pimbuf | pimcoalesce' pimemit spat2pim.in
    refuses 'already past this stage; it takes the output of spat2pim' pimbuf pimemit.in
}

@test "a flipped bit in the weights is detected" {
    stages
    at=$(($(stat -c %s spatmerge.in) - 100))
    byte=$(od -An -tu1 -j $at -N1 spatmerge.in)
    printf '%b' "\\x$(printf %x $((byte ^ 1)))" | dd of=spatmerge.in bs=1 seek=$at conv=notrunc status=none
    refuses 'the data is damaged' pimemit <(spatmerge spatmerge.in | spat2pim | pimbuf | pimcoalesce)
}

@test "weights pass through files and pipes alike" {
    printf 'input x [1,900]\nconst w [900,700]\ny = MatMul x w\noutput y\n' | model large
    spatmerge large.spat >direct.sched
    spatmerge < <(cat large.spat) | cmp - direct.sched
    : >appended.sched
    spatmerge < <(cat large.spat) >>appended.sched
    cmp appended.sched direct.sched
    after_merge <direct.sched >program
    computes large.spat program
}

@test "constants may come in any order, but none may be missing" {
    stages
    pimcat --data pimemit.in >lines
    pimemit pimemit.in >expected
    jq -cs 'map(select(.is != "data" and .is != "end")) + (map(select(.is == "data")) | reverse) + [last] | .[]' lines |
        pimcat --pack | pimemit | cmp - expected
    for missing in $(jq 'select(.is == "data").of' lines); do
        refuses "the data of $missing has 0 of its" pimemit <(jq -c "select(.is != \"data\" or .of != $missing)" lines | pimcat --pack)
    done
}

@test "a count of four billion in five bytes is refused without allocating for it" {
    printf '\x83\xa2is\xa8pimutils\xa6format\x01\xa5stage\xa4spat\xdd\xff\xff\xff\xff' >huge
    refuses 'record 2 is over the limit' spatmerge huge
}

@test "a faulty record is named" {
    stages
    while IFS='|' read -r change message; do
        edited "$change" spatmerge.in >bad
        refuses "$message" spatmerge bad
    done <<END
(.format // empty) = 3|has stream format 3, and this version reads formats 1 to 2
if .id == 1 then .id = 5 else . end|record 3: "id" must be 1 here
if .id == 0 then .colour = 1 else . end|record 2: "colour" is an unknown
if .id == 0 then del(.shape) else . end|"shape" is missing
if .id == 0 then .shape = [65536, 65536] else . end|over the limit
if .id == 0 then .kind = "odd" else . end|must be one of computed, input, constant
if .name == "second" then .inputs[0].offset = 1 else . end|conv 'second' has a view that is empty or leaves its tensor
if .name == "first" and .conv then .inputs[0].tensor = .result else . end|conv 'first' reads a tensor that nothing before it defines
END
}

@test "a record deep in a long list may have its keys in any order, and its faults are named" {
    stages
    edited 'if .is == "call" or .is == "job" then to_entries | reverse | from_entries else . end' spat2pim.in |
        spat2pim | cmp - pimbuf.in
    while IFS='|' read -r change message; do
        edited "if .is == \"job\" and .id == 5 then $change else . end" spat2pim.in >bad
        refuses "$message" spat2pim bad
    done <<END
.id = 6|"id" must be 5 here
.calls = 2147483648|"calls" is not a whole number in range
del(.calls)|"calls" is missing
.colour = 1|"colour" is an unknown
.after = [{job: 1, colour: 1}]|"colour" is an unknown
.after = [{}]|"job" is missing
END
    edited 'if .is == "call" and .at then .at += [0] else . end' pimbuf.in >bad
    refuses '"at" differs in length' pimbuf bad
}

@test "a full disk is an error, and a terminal is refused" {
    stages
    for tool in "${TOOLS[@]}"; do
        refuses 'No space left' sh -c "$tool $tool.in >/dev/full"
        run -2 script -qec "$tool $tool.in" /dev/null
        [[ $output == *'refusing to write a binary stream'* ]]
    done
}
