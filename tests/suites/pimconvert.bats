# The forms of a program, and the artifact directory.
load ../helpers/common
load ../helpers/programs

CODE='ld size=4; sldi rd=1 imm=16; mvmul rd=1 mbiw=8 relu=1 group=1; vtanh rd=1 rs1=1 len=3 variant=exp'

# prog as one JSON object.
single() {
    jq --slurpfile code prog/core_0.json '{config: {core_cnt, array_group_map}, core0: $code[0]}' prog/config.json
}

@test "a .pim record has its documented bytes" {
    program nop
    assemble <<<'mvmul rd=1 rs1=2 mbiw=8 relu=1 group=1' >prog/core_0.json
    pimconvert -o out prog
    equal "$(od -An -v -tx1 out/core_0.pim | tr -d ' \n')" \
        50494d4201000000010000000901020008000000010000000100000000000000
}

@test "every form gives the same code and time" {
    program "$CODE"
    pimconvert --json -o binary prog
    equal "$(jq -c .variants binary/config.json)" '["exp"]'
    cp -r binary text
    rm text/core_0.pim
    single >one.json
    { printf '\xef\xbb\xbf' && single; } | gzip >packed
    for form in text one.json packed; do
        pimconvert -o copy $form
        cmp copy/core_0.pim binary/core_0.pim
        equal "$(pimsim --json --chip chip.json $form | jq .latency_ns)" "$(reported .latency_ns)"
    done
    pimsim --chip chip.json <packed | grep 'not computed: the program has no weights'
    gzip -d <packed | pimsim --chip chip.json | grep latency
    refuses 'can only be timed' pimsim --chip chip.json -o results one.json
    refuses 'comes without a chip' pimsim one.json
}

@test "a stream and a directory give the same report and values" {
    local digits=$ROOT/pipelines/digits
    onnx2spat "$digits/model.onnx" | spatmerge | spat2pim | pimbuf | pimcoalesce | pimemit >stream
    pimconvert -o directory <stream
    pimsim --json -i "$digits/images.npy" -o a directory >a.json
    # shellcheck disable=SC2002 # a pipe cannot be looked into as a file can
    cat stream | pimsim --json -i "$digits/images.npy" -o b | cmp - a.json
    cmp a/output_0.npy b/output_0.npy
    head -c 20000 stream >short
    refuses 'cut short' pimsim short
    onnx2spat "$digits/model.onnx" >early
    refuses 'the pipe is missing spatmerge' pimsim early
}

@test "a directory of format 1, as the first version wrote it, still runs" {
    floats 4: 1 -2 4 0.5 >x.npy
    floats 4: 1 1 8103.084 0 >expected.npy
    pimsim -i x.npy -o results --json "$ROOT/tests/stored/format-1/by-hand" >report.json
    pimcmp results/output_0.npy expected.npy
    equal "$(jq -c '[.layers[] | .name, .instructions]' report.json)" '["dense",3,"exp",1]'
}

@test "stock PIMCOMP's groups are crossbar counts, and its core count may be too low" {
    jq -n '{config: {core_cnt: 1}, core2: [{op: "setbw", ibiw: 8, obiw: 8}, (5, 2, 5 | {op: "mvmul", mbiw: 8, group: .}),
        {op: "vsigmoid", len: 4}, {op: "lldi", imm: 0.5, len: 4}]}' >stock.json
    pimconvert --json -o out stock.json
    equal "$(jq -c .array_group_map out/config.json)" '{"core0":[],"core1":[],"core2":[5,2]}'
    equal "$(jq -c 'map(.group // .op)' out/core_2.json)" '["setbw",0,1,0,"vsigm","lldi"]'
    chip
    pimsim --json --chip chip.json stock.json | jq -e '.components_pj.static == 2 * .latency_ns'
    pimsim --json --chip chip.json out | jq -e '.components_pj.static == 2 * .latency_ns'
    pimsim --json --chip chip.json --as-pimsim-nn out | jq -e '.components_pj.static == 4 * .latency_ns'
}

@test "bad code is refused with its place" {
    for case in 'vfoo|instruction 1: vfoo is not an opcode' 'vrelu rd=32|rd is out of range' \
        'vvadd rs2=40|rs2 is out of range' 'mvmul mbiw=8 group=2|group is out of range' 'mvmul|mbiw is out of range' \
        'send core=1|core is out of range' 'vrelu len=-1|len is out of range' 'vtanh variant=tan|tan is not a variant' \
        'vvadd variant=sin|sin is a variant of another opcode' \
        'sync event_register=32|event_register is out of range'; do
        program "${case%|*}"
        refuses "${case#*|}" pimsim prog
    done
}

@test "damaged and foreign files are refused" {
    program "$CODE"
    floats 4: 1 2 3 4 >x.npy
    pimconvert -o out prog
    refuses "one core's code; name its directory" pimsim out/core_0.pim
    refuses 'is a .npy tensor, not a program' pimsim x.npy
    refuses 'has no config.json' pimsim out/weights
    truncate -s -4 out/weights/crossbar_0.bin
    refuses 'has 20 bytes, but 2 x 3 weights take 24' pimsim -i x.npy out
    truncate -s -1 out/core_0.pim
    refuses 'it has 4 of its 5 instructions' pimsim out
    single | gzip | head -c 100 >short.gz
    refuses 'unexpected end of file' pimsim short.gz
    configure '.outputs[0].address = 62'
    refuses "'y' is misaligned or lies outside" pimsim prog
    configure '.format = 3'
    refuses 'has format 3' pimsim prog
}

@test "a gzip bomb is refused" {
    { echo '{"core0": [' && head -c 100M /dev/zero | tr '\0' ' '; } | gzip -1 >blank.gz
    refuses 'over the limit' pimsim < <(gzip -d <blank.gz)
    { echo '{"core0": [' && head -c 40M <(yes '{"op":"nop"},'); } | gzip >busy.gz
    refuses 'expands more than' pimsim busy.gz
}

@test "paths cannot lead out of the directory" {
    floats 4: 1 2 3 4 >x.npy
    program "$CODE"
    mv prog/weights/crossbar_0.bin outside.bin
    ln -s ../../outside.bin prog/weights/crossbar_0.bin
    refuses 'leads outside' pimsim -i x.npy prog
    configure '.groups[][].file = "../outside.bin"'
    refuses 'leads outside' pimconvert -o out prog
    echo '{}' >links.json
    jq '.chip_config.network_config.net_config_file_path = "../links.json"' chip.json >prog/chip.json
    refuses 'leads outside' pimsim prog
}

@test "replacing a directory drops its old artifacts and keeps everything else" {
    program "$CODE" nop
    pimconvert --json -o 'my out/' prog
    mkdir 'my out/results'
    touch 'my out'/{notes.txt,results/a,weights/mine.bin,weights/crossbar_7.bin}
    program "$CODE"
    pimconvert -o 'my out' prog
    equal "$(cd 'my out' && find . -type f | LC_ALL=C sort | xargs)" \
        './chip.json ./config.json ./core_0.pim ./memory.bin ./network.json ./notes.txt ./results/a ./weights/crossbar_0.bin ./weights/mine.bin'
    pimconvert -o 'my out' 'my out'
    pimsim 'my out'
    equal "$(find . -name '.partial*')" ''

    mkdir project
    echo '{"mine": true}' >project/config.json
    refuses 'is not ours to replace' pimconvert -o project prog
    refuses 'is the current directory' pimconvert -o . prog
}

@test "a failed write leaves the earlier directory whole" {
    program "$CODE"
    pimconvert -o out prog
    cp -r out before
    program "$(printf 'nop;%.0s' {1..1000})"
    refuses 'File too large' bash -c 'ulimit -f 8 && pimconvert -o out prog'
    diff -r before out
    equal "$(find . -name '.partial*')" ''
}
