# The driver, and the make rules.
load ../helpers/common
load ../helpers/toolbox

@test "pimcc gives the bytes of the pipeline, with each option at its stage" {
    onnx2spat --no-data "$MODEL" | spatmerge --bits 16 --set adc_resolution=6 --set rob_size=2 | spat2pim | pimbuf |
        pimcoalesce --no-sharing | pimemit --json -o by-hand
    pimcc --json --set adc_resolution=6 "$MODEL" --bits=16 --no-sharing --no-data --set rob_size=2 -oout
    diff -r by-hand out
}

@test "it stops after any stage, and starts from any saved one" {
    compile_example
    for stage in "${STREAMS[@]}"; do
        pimcc --stop-after "$stage" "$MODEL" | cmp - "model.$stage"
        pimcc -o "from-$stage" "model.$stage"
        diff -r out "from-$stage"
    done
    pimcc --stop-after pimbuf -o deep/er/file <model.sched
    cmp deep/er/file model.pim1
    pimcc --stop-after spat <(cat "$MODEL") | cmp - model.spat
    refuses 'already the output of pimbuf' pimcc --stop-after sched model.pim1
}

@test "names may hold spaces, quotes and a leading dash" {
    cp "$MODEL" "./-it's a \$(model).onnx"
    pimcc --keep '-kept "here"' -o 'the out' -- "-it's a \$(model).onnx"
    [[ -s "-kept \"here\"/-it's a \$(model).pim2" ]]
    pimsim --timing-only 'the out'
}

@test "a failure names its stage alone, and leaves the old output" {
    pimcc -o out "$MODEL"
    cp -r out before
    refuses 'pimcc: spatmerge failed' pimcc --resident --core-count 1 --crossbar-count 1 -o out "$MODEL"
    [[ $(wc -l <refused.err) == 2 ]]
    diff -r before out
    echo old >file
    refuses 'pimcc: spatmerge failed' pimcc --resident --core-count 1 --crossbar-count 1 --stop-after pim1 -o file "$MODEL"
    [[ $(cat file) == old && ! $(find . -name '.partial*') ]]
    refuses 'pimcc: onnx2spat failed' pimcc -o new missing.onnx
    [[ ! -e new ]]
}

@test "bad usage exits 2" {
    misused 'unknown option --nonsense' pimcc --nonsense "$MODEL"
    misused '--bits needs an argument' pimcc "$MODEL" --bits
    misused 'pimcc: spatmerge failed' pimcc --goal none -o out "$MODEL"
    misused '--device needs --check' pimcc --device rram "$MODEL"
    misused 'spatmerge does not run' pimcc --stop-after spat --bits 16 "$MODEL"
    misused 'must be one of' pimcc --stop-after never "$MODEL"
    misused 'unexpected argument' pimcc "$MODEL" "$MODEL"
}

@test "a stage that runs too long is stopped" {
    mkfifo never
    run -124 pimcc --timeout 0.2 --chip never -o out "$MODEL"
    [[ $output == *'spatmerge ran out of time'* && ! -e out ]]
}

@test "a killed pimcc leaves no stage running" {
    stall_stage pimbuf
    for signal in TERM KILL; do
        rm -f stalled
        bin/pimcc -o out "$MODEL" 3>&- &
        await test -s stalled
        kill "-$signal" $!
        await has_ended "$(<stalled)"
    done
    [[ ! -e out ]]
}

@test "a stage that a signal kills is named" {
    stall_stage pimbuf
    (await test -s stalled && kill -KILL "$(<stalled)") 3>&- &
    run -137 bin/pimcc -o out "$MODEL"
    [[ $output == 'pimcc: pimbuf was killed by signal 9'* ]]
}

@test "every option of every stage is accepted" {
    pimcc --complete - >accepted
    for tool in onnx2spat spatmerge spat2pim pimbuf pimcoalesce pimemit pimsim; do
        "$tool" --complete - >offered
        [[ -s offered ]]
        run -1 grep -vxFf accepted offered
    done
}

@test "options that print run their tool alone" {
    [[ $(pimcc --chips) == "$(spatmerge --chips)" ]]
    [[ $(pimcc --list-values "$MODEL") == "$(onnx2spat --list-values "$MODEL")" ]]
}

@test "--output-value cuts the model off" {
    pimcc --output-value relu1 --stop-after spat "$MODEL" | pimstat --tsv | column layer | diff - <(printf "%s\n" conv1 relu1)
}

@test "--check passes and fails each model of a folder" {
    mkdir -p 'models/a b'
    cp "$MODEL" 'models/a b/good.onnx'
    head -c 1000 "$MODEL" >models/cut.onnx
    run -1 pimcc --check --samples 2 --keep kept models
    [[ ${lines[0]} == 'ok    models/a b/good.onnx' && ${lines[2]} == 'FAIL  models/cut.onnx' ]]
    [[ ${lines[3]} == *onnx2spat:* && ${lines[-1]} == '1 passed, 1 failed' ]]
    [[ -s 'kept/models_a b_good/results/output_0.npy' ]]
}

@test "--check uses saved outputs, and sees when they are wrong" {
    onnx2spat "$MODEL" >model.spat
    spatrun --seed 1 -o case/test_data_set_0 model.spat
    spatrun --seed 2 -o other model.spat
    cp "$MODEL" case
    pimcc --check case | grep 'agrees with the outputs in case/test_data_set_0'
    pimcc --check --output-value relu2 --input-value relu1 case | grep 'agrees with spatrun'
    pimcc --check --expect other -o out "$MODEL"
    [[ -s out/config.json ]]
    run -1 pimcc --check --expect other -i case/test_data_set_0/input_0.npy "$MODEL"
    [[ $output == *'output_0: differs'*'the program agrees with spatrun'* ]]
}

@test "--check fails a NaN on both sides" {
    onnx_cases <<<$'case m\ninput x [2] -1 4\ny = Sqrt x\noutput y [2] nan 2'
    run -1 pimcc --check m
    [[ $output == FAIL*'1 of 2 are NaN on both sides'*--equal-nan* ]]
    run -1 pimcc --check --samples 8 m
    [[ $output == FAIL*'NaN on both sides'* ]]
    pimcc --check --equal-nan m
    floats 2: 1 4 >x.npy
    pimcc --check -i x.npy m
}

@test "--check keeps models of like names apart, and the outputs that it is to expect" {
    mkdir a
    cp "$MODEL" a/b.onnx
    cp "$MODEL" a_b.onnx
    pimcc --check --keep kept a/b.onnx a_b.onnx
    [[ $(echo kept/*) == 'kept/a_b kept/a_b-2' ]]
    misused 'is an input' pimcc --check --keep kept --expect kept/a_b/results -i kept/a_b/reference/input_0.npy a_b.onnx
}

@test "--check names the first layer that differs" {
    # A pimsim whose second and later outputs are wrong, as if one layer were.
    cp -r "$BUILD/bin" bin
    cat >bin/pimsim <<END
#!/bin/bash
'$BUILD/bin/pimsim' "\$@" || exit
[[ \$1 != --help ]] || exit 0
files=("\${@: -2:1}"/output_*.npy)
for file in "\${files[@]:\${#files[@]} > 1 ? 2 : 0}"; do
    truncate -s -4 "\$file" && printf 'huge' >>"\$file"
done
END
    third=$(onnx2spat --list-values "$MODEL" | sed -n 3p | cut -f2)
    run -1 bin/pimcc --check "$MODEL"
    [[ $output == *"the first layer that differs is '$third'"* ]]
    run -1 bin/pimcc --check --output-value "$(onnx2spat --list-values "$MODEL" | sed -n 5p | cut -f1)" "$MODEL"
    [[ $output == *"the first layer that differs is '$third'"* ]]
    run -1 pimcc --check --device rram "$MODEL"
    [[ $output == *"the first layer that differs is 'conv1' (Conv)"* ]]
}

write_makefile() {
    cp "$MODEL" a.onnx
    cp "$MODEL" b.onnx
    pimcc --core-count 4 --full-network -o first a.onnx
    cp -r first chip
    # shellcheck disable=SC2016 # for make
    printf '%s\n' 'CHIP = chip/chip.json' 'all: a.report b.report' 'b.sched: SPATMERGEFLAGS = --bits 16' \
        'include $(shell pimcc --rules)' >Makefile
}

# The tools that make runs for a.onnx, once all that it made is older than the given files.
tools_run() {
    find . -exec touch -h -d '1 minute ago' {} +
    [[ ! $1 ]] || touch "$1"
    make "${@:2}" a.report | grep -oE '^(onnx2|spat|pim)[a-z2]+' | xargs
}

@test "pim.mk builds in parallel, and keeps the stages" {
    write_makefile
    cp "$DIGITS/images.npy" a.npy
    make -j8 all a.results a.graph.dot a.floorplan.svg a.timeline.svg a.memory.svg
    grep -q latency a.report
    [[ -s a.spat && -s b.pim1 && -s a.results/output_0.npy && -s a.memory.svg ]]
    [[ $(jq '.types[.inputs[0].type - 1].bits' a.program/config.json b.program/config.json | xargs) == '8 16' ]]
    make -q all a.results
    make INPUTS=image=a.npy a.results
    make -q INPUTS=image=a.npy a.results
}

@test "pim.mk starts again at the stage whose chip or options changed" {
    write_makefile
    make a.report
    all='spatmerge spat2pim pimbuf pimcoalesce pimemit pimsim'
    [[ $(tools_run '') == '' ]]
    [[ $(tools_run chip/chip.json) == "$all" ]]
    [[ $(tools_run "chip/$(jq -r .chip_config.network_config.net_config_file_path chip/chip.json)") == "$all" ]]
    [[ $(tools_run a.onnx) == "onnx2spat $all" ]]
    [[ $(tools_run '' PIMEMITFLAGS=--json) == 'pimemit pimsim' ]]
    [[ $(tools_run '' PIMEMITFLAGS=--json) == '' ]]
    [[ $(tools_run '' CHIP=puma) == "$all" ]]
}

@test "pim.mk follows every file that a stage reads" {
    write_makefile
    onnx_cases <<<$'case m\ninput x [1,2]\nexternal w [2,1] data 0\ny = MatMul x w\noutput y'
    head -c 8 /dev/zero >data
    cp m/model.onnx a.onnx
    mv chip 'my: chip'
    network=$(jq -r .chip_config.network_config.net_config_file_path 'my: chip/chip.json')
    pimsim --device rram --print-device >device.json
    spatmerge --chip 'my: chip/chip.json' --write-plan plan.json < <(onnx2spat a.onnx) >/dev/null
    flags=(CHIP='' SPATMERGEFLAGS="--chip='my: chip/chip.json' --plan plan.json" PIMSIMFLAGS='--device device.json')
    make "${flags[@]}" a.report
    all='spatmerge spat2pim pimbuf pimcoalesce pimemit pimsim'
    [[ $(tools_run '' "${flags[@]}") == '' ]]
    [[ $(tools_run device.json "${flags[@]}") == pimsim ]]
    for file in 'my: chip/chip.json' "my: chip/$network" plan.json; do
        [[ $(tools_run "$file" "${flags[@]}") == "$all" ]]
    done
    [[ $(tools_run data "${flags[@]}") == "onnx2spat $all" ]]
    rm device.json
    run -2 make "${flags[@]}" a.report
    [[ $output == *'pimsim: device.json'* ]]
}

@test "pim.mk leaves no target of a stage that fails" {
    write_makefile
    run -2 make SPATMERGEFLAGS='--resident --core-count 1 --crossbar-count 1' a.report
    [[ -s a.spat && $(echo a.*) == 'a.onnx a.spat' ]]
}
