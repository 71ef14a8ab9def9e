# pimcat, and what holds for every stream in a pipe.
load ../helpers/common
load ../helpers/toolbox

HEADER='{"is":"pimutils","format":2,"stage":"spat"}'
END='{"is":"end"}'

pack() { printf '%s\n' "$@" | pimcat --pack; }

@test "every stage makes the round trip byte for byte, through jq too" {
    compile_example
    pimemit model.pim2 >model.program
    for stage in "${STREAMS[@]}" program; do
        pimcat --data "model.$stage" | pimcat --pack | cmp - "model.$stage"
        pimcat --data "model.$stage" | jq . | pimcat --pack | cmp - "model.$stage"
    done
}

@test "floats print short and read back exactly" {
    pack "$HEADER" '{"is":"data","of":0,"offset":0,"floats":[0.1,-0,3,1e-45,3.4028235e38,0.333333333333,-123456.79]}' "$END" >a
    pimcat --data a | grep -F '[0.1,-0,3,1.40129846e-45,3.40282347e+38,0.33333334,-123456.79]'
    # Bit patterns from a fixed generator. The exponent's lowest bit is clear, so all are finite.
    hex=$(awk 'BEGIN { for (x = 1; i++ < 80000; ) { x = x * 75 % 65537; printf "%02x", x % (i % 4 == 3 ? 128 : 256) } }')
    pack "$HEADER" '{"is":"data","of":0,"offset":0,"hex":"'"$hex"'"}' "$END" >b
    pimcat --data b >b.jsonl
    grep -q '"floats"' b.jsonl
    pimcat --pack b.jsonl | cmp - b
}

@test "infinities and instructions print as hex" {
    pack "$HEADER" '{"is":"data","of":0,"offset":0,"hex":"0000807F"}' "$END" | pimcat --data | grep -F '"hex":"0000807f"'
    pimcc "$MODEL" | pimcat --data | jq -se 'map(select(.is == "data")) | (map(select(.of == 0))[0].floats and any(.hex))'
}

@test "without its data a stream compiles to the same timing, and no values" {
    onnx2spat "$MODEL" | pimcat | pimcat --pack | pimcc -o bare
    pimcc -o whole "$MODEL"
    [[ $(pimsim --timing-only --json bare | jq .latency_ns) == "$(pimsim --timing-only --json whole | jq .latency_ns)" ]]
    run -1 pimsim -i "$DIGITS/images.npy" -o results bare
}

@test "edited weights re-enter the pipeline" {
    onnx2spat "$MODEL" | pimcat --data | jq -c '.floats[]? = 0' | pimcat --pack | pimcc |
        pimsim -i "$DIGITS/images.npy" -o results
    [[ $(tail -c 16000 results/output_0.npy | tr -d '\0\200' | wc -c) == 0 ]]
}

@test "a byte-order mark, CRLF and 128.0 are read" {
    printf '\xef\xbb\xbf%s\r\n%s\r\n%s\r\n' "$HEADER" '{"is":"x","":"","n":128.0,"name":"é\"\t"}' "$END" | pimcat --pack |
        pimcat | grep -Fx '{"is":"x","":"","n":128,"name":"é\"\t"}'
}

@test "records without spaces are read as strictly as any others" {
    local record='{"is":"x","a":[0,-0,-7,1.5,2e3,1E-2,4294967296,9007199254740993,true,false,[],{}],"b":{"c":"d"}}'
    pack "$HEADER" "$record" "$END" | cmp - <(pack "$HEADER" "${record//,/, }" "$END")
    for value in 01 1. .5 1e - +1 tru '[1,]' '[,1]' '[1 2]' '{"k"}' '1,"n":2' $'"\t"' $'"\xff"'; do
        refuses 'record 2 is not valid JSON' pack "$HEADER" '{"is":"x","n":'"$value}" "$END"
    done
}

@test "bad JSON Lines are refused with their record" {
    refuses 'is empty' pimcat --pack /dev/null
    refuses 'record 1 is not the header' pack '{"is":"tensor"}'
    refuses 'no end record' pack "$HEADER"
    refuses 'record 2 is not valid JSON' pack "$HEADER" '{"is":}'
    refuses 'record 2 is not a JSON object' pack "$HEADER" '[1]'
    refuses 'record 3 comes after the end' pack "$HEADER" "$END" "$END"
    refuses 'nested too deeply' pack "$HEADER" "$(printf '[%.0s' {1..100})"
    refuses 'too large' pack "$HEADER" '{"is":"x","n":1e999}'
    refuses 'too large for a float32' pack "$HEADER" '{"is":"data","of":0,"offset":0,"floats":[1e39]}'
    refuses 'no number' pack "$HEADER" '{"is":"data","of":0,"offset":0,"floats":[null]}'
    refuses 'hexadecimal' pack "$HEADER" '{"is":"data","of":0,"offset":0,"hex":"abc"}'
    refuses '"of" is missing' pack "$HEADER" '{"is":"data","offset":0,"hex":""}'
    refuses 'record 1 is too long' pimcat --pack <(printf '{"is":"' && yes | tr -d '\n')
    refuses 'record 1 has too many values' pimcat --pack <(printf '{"is":[' && yes 0,)
    onnx2spat "$MODEL" >model.spat
    refuses 'a stream already' pimcat --pack model.spat
}

@test "a damaged, cut or foreign stream is refused" {
    onnx2spat "$MODEL" >model.spat
    head -c -20 model.spat >short
    refuses 'cut short' pimcat short
    { cat short && printf 'damage' && tail -c 14 model.spat; } >damaged
    refuses 'data is damaged' pimcat damaged
    cat model.spat model.spat >twice
    refuses 'after its end record' pimcat twice
    refuses 'ONNX model' pimcat "$MODEL"
}

@test "a reader that leaves early causes no message, even with SIGPIPE ignored" {
    compile_example --crossbar-size 8
    for handler in - ''; do
        for command in 'pimcat --data model.pim0' 'pimdis out' 'pimstat buffers model.pim0' 'pimplot timeline out'; do
            bash -c "trap '$handler' PIPE; $command | head -1" >first 2>errors
            [[ -s first && ! -s errors ]]
        done
    done
}

@test "a full disk is an error" {
    onnx2spat "$MODEL" >model.spat
    for tool in pimcat pimdis pimstat 'pimplot graph'; do
        refuses 'No space left' bash -c "$tool model.spat >/dev/full"
    done
}

@test "a failure in any stage fails the last tool, without pipefail" {
    compile_example
    local tools=(spatmerge spat2pim pimbuf pimcoalesce pimemit)
    for i in "${!tools[@]}"; do
        rest=$(printf ' | %s' "${tools[@]:i}")
        for last in 'pimsim --timing-only' pimcat pimdis pimstat 'pimplot timeline'; do
            run -1 bash -c "head -c -30 model.${STREAMS[i]} $rest | $last"
        done
        run -1 bash -c "head -c -30 model.${STREAMS[i]} | pimcat --data | pimcat --pack | pimstat"
    done
}
