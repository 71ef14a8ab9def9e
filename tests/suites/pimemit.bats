#!/usr/bin/env bats
# Unrolling, registers, weights and the artifact directory.

load ../helpers/common
load ../helpers/stages

two_cores() {
    pim pim1 <<END | pimcoalesce >two.pim2
{"is":"buffer","core":0,"size":16} {"is":"buffer","core":1,"size":16}
{"is":"kernel","op":"ld","length":16} {"is":"kernel","op":"send","length":8,"loops":[2],"to":[8],"from":[-8]}
{"is":"kernel","op":"st","length":16}
{"is":"call","kernel":0,"on":[0,0]} {"is":"call","kernel":1,"on":[1,0],"at":[0,8]} {"is":"call","kernel":2,"on":[1,1]}
END
}

@test "a send becomes sends and receives, and registers keep their addresses" {
    two_cores
    pimemit --json -o out two.pim2
    [[ $(jq -r '.[].op' out/core_0.json | xargs) == 'setbw sldi sldi sldi ld sldi send send' ]]
    [[ $(jq -r '.[].op' out/core_1.json | xargs) == 'setbw sldi recv sldi recv sldi sldi st' ]]
    jq -e 'map(select(.op == "send")) | all(.rd == .rs1 and .core == 1 and .size == 8)' out/core_0.json
    jq -e '.[] | select(.op == "ld") | .rs1 % 2 == 0' out/core_0.json
}

@test "a weight file holds its matrix with inputs as rows" {
    printf 'input x [1,2]\nconst w [3,2] 1 2 3 4 5 6\ny = Gemm x w transB=1\noutput y\n' | model gemm
    spatmerge --core-count 1 --sum-bits 8 gemm.spat | after_merge -o out
    [[ $(jq -c '.groups.core0' out/config.json) == '[{"rows":2,"columns":3,"file":"weights/crossbar_0.bin"}]' ]]
    [[ $(od -An -tf4 out/weights/crossbar_0.bin | xargs) == '1 3 5 2 4 6' ]]
}

@test "replicas share their weight files" {
    small_cnn
    spatmerge --core-count 16 cnn.spat | after_merge -o out
    holds "$(jq '[.groups[][]] | length' out/config.json) > 2 * $(find out/weights -type f | wc -l)"
    computes cnn.spat out
}

@test "the directory and the stream are the same program" {
    small_cnn
    spatmerge --bits 16 cnn.spat | spat2pim | pimbuf | pimcoalesce >cnn.pim2
    pimemit -o out cnn.pim2
    pimemit cnn.pim2 | pimconvert -o again
    diff -r out again
}

@test "a failure leaves the old directory whole, and other files are never deleted" {
    small_cnn
    spatmerge cnn.spat | spat2pim | pimbuf | pimcoalesce >cnn.pim2
    pimemit -o out cnn.pim2
    echo mine >out/notes.txt
    cp -r out before
    head -c -20 cnn.pim2 >cut.pim2
    refuses 'cut short' pimemit -o out cut.pim2
    diff -r before out
    two_cores
    pimemit -o out two.pim2
    [[ $(<out/notes.txt) == mine && ! -e out/core_2.pim ]]
}

@test "a stream without data gives a program that can only be timed" {
    small_cnn
    pimcat cnn.spat | pimcat --pack | spatmerge | after_merge -o out
    [[ ! -e out/weights/crossbar_0.bin ]]
    [[ $(pimsim --json out | jq .latency_ns) == "$(spatmerge cnn.spat | simulated latency_ns)" ]]
}
