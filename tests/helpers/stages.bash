# shellcheck shell=bash
# Shared by the suites of the stages from spatmerge to pimemit.
# shellcheck disable=SC2034 # the suites read it
FIXED_CHIP=$ROOT/tests/data/chips/serial.json # a chip whose costs never change


# model NAME <TEXT: NAME.spat, from onnx_cases's text without its "case" line.
model() {
    { echo "case $1" && cat; } | onnx_cases
    onnx2spat "$1/model.onnx" >"$1.spat"
}

# Two 3x3 convs around a residual add, a pool and a classifier.
small_cnn() {
    model cnn <<END
input x [1,16,12,12]
const w1 [16,16,3,3]
const b1 [16]
const w2 [16,16,3,3]
const w3 [576,10]
first: c1 = Conv x w1 b1 pads=[1,1,1,1]
r1 = Relu c1
second: c2 = Conv r1 w2 pads=[1,1,1,1]
a = Add c2 x
r2 = Relu a
pool: p = MaxPool r2 kernel_shape=[2,2] strides=[2,2]
f = Flatten p
classifier: y = MatMul f w3
output y
END
}

# shellcheck disable=SC2120 # the suites pass options
after_merge() { spat2pim | pimbuf | pimcoalesce | pimemit "$@"; }

# query FILTER [STREAM]: jq on the array of all records.
query() { pimcat "${@:2}" | jq -cs "$1"; }

# edited FILTER [STREAM]: the stream with jq's filter applied to each record.
edited() { pimcat --data "${@:2}" | jq -c "$1" | pimcat --pack; }

# computes SPAT PROGRAM [SAMPLES]: the program gives what the interpreter gives.
computes() {
    local inputs=() file
    rm -rf expected
    spatrun --seed 1 --samples "${3:-1}" -o expected "$1"
    for file in expected/input_*.npy; do
        inputs+=(-i "$file")
    done
    pimsim "${inputs[@]}" --rounds "${3:-1}" -o actual "$2" >/dev/null && pimcmp --absolute 1e-4 actual expected
}

# simulated KEY [PIMSIM OPTION]... <SCHED
simulated() { after_merge | pimsim --timing-only --json "${@:2}" | jq ".$1"; }

# holds EXPRESSION: by awk.
holds() {
    echo "$1"
    awk "BEGIN { exit !($1) }"
}

# pim STAGE <RECORDS: a stream for two cores of the fixed chip, with one layer. The records may leave
# out "id" and a call's "layer". Globals 0 and 1 are an input and an output of 16 elements.
pim() {
    local port='"size":16,"layout":{"offset":0,"sizes":[16],"strides":[1]}'
    printf 'input x [1]\noutput x\n' | model chip
    {
        echo "{\"is\":\"pimutils\",\"format\":2,\"stage\":\"$1\"}"
        spatmerge --chip "$FIXED_CHIP" --core-count 2 chip.spat | pimcat | jq -c 'select(.is | test("^(chip|target)"))'
        {
            echo '{"is":"type","kind":"signed","bits":8} {"is":"layer","name":"only"}'
            echo "{\"is\":\"global\",\"kind\":\"input\",\"name\":\"x\",$port}"
            echo "{\"is\":\"global\",\"kind\":\"output\",\"name\":\"y\",\"address\":16,$port}"
            cat
        } | jq -cs 'group_by(.is)[] | to_entries[] | .value + if .value.is == "call" then {layer: 0} else {id: .key} end'
        echo '{"is":"end"}'
    } | pimcat --pack
}

# calls [STREAM]: as pimdis lists them, without their layers.
calls() { pimdis "$@" | sed -n '/^core /s/ *#.*//p'; }

# opcodes [STREAM]: those of the calls, on one line.
opcodes() { pimcat "$@" | jq -rs 'map(select(.is == "kernel")) as $all | map(select(.is == "call") | $all[.kernel].op) | join(" ")'; }
