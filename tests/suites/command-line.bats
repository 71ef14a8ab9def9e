# What every tool does with its options and its output.
load ../helpers/common
load ../helpers/toolbox

# in_own_mounts SCRIPT: runs it where it may mount, unseen by the rest of the machine.
in_own_mounts() {
    unshare -rm true || skip 'needs user namespaces'
    MODEL=$MODEL unshare -rm bash -ec "$1"
}

@test "options that set the same thing clash" {
    while read -ra words; do
        misused 'clashes with' spatmerge --print-chip "${words[@]}"
    done <<'END'
--core-count 2 --core-count 4
--core-count 2 --set core_cnt=4
--set chip_config.core_cnt=2 --set core_cnt=4
--crossbar-count 8 --set matrix_config.xbar_array_count=9
--crossbar-size 64 --set xbar_size=32x256
--crossbar-size 64 --set xbar_size.1=100
--set xbar_size=64x64 --set matrix_config.xbar_size.0=32
--set net_config_file_path=links.json --set hop_energy=1
END
    misused 'clashes with' pimsim --print-device --device-set read_noise=0.1 --device-set read_noise=0.2
    misused 'clashes with' onnx2spat --shape x=1x3 --shape x=2x3 "$MODEL"
    spatmerge --print-chip --core-count 4 --core-count 4 --set core_cnt=4 --set xbar_size.0=64 --set xbar_size.1=32
    pimsim --print-device --device-set read_noise=0.1 --device-set read_noise=1e-1
    pimcc --check --tolerance 0.001 --tolerance 1e-3 "$MODEL"
}

@test "every override of the chip holds" {
    spatmerge --print-chip --crossbar-size 64 --bits 16 --set adc_count=4 |
        jq -e '.chip_config.core_config.matrix_config.adc_count == 4'
    spatmerge --print-chip --set layout=1x2 --set core_cnt=2 | jq -e '.chip_config.network_config.layout == [1, 2]'
    refuses 'has no room for 16 cores' spatmerge --print-chip --core-count 16 --set layout=2x2
    cores=$(spatmerge --print-chip | jq .chip_config.core_cnt)
    refuses crossbars pimcc --resident --set "core_cnt=$cores" --crossbar-count 1 --crossbar-size 4 -o out "$MODEL"
}

@test "no output replaces an input" {
    compile_example
    cp "$MODEL" m.onnx
    ln -s m.onnx link
    spatmerge --print-chip >chip.json
    spatrun --seed 1 -o results model.spat
    cp results/input_0.npy results/output_1.npy
    onnx_cases <<<$'case external\nexternal w [2] data 0\noutput w'
    head -c 8 /dev/zero >external/data
    cp "$MODEL" named.spat
    find . -type f -exec cksum {} + >"$BATS_FILE_TMPDIR/sums"
    while read -ra words; do
        misused 'is an input' "${words[@]}" <m.onnx
    done <<'END'
pimcc -o m.onnx m.onnx --stop-after spat
pimcc -o ./link m.onnx --stop-after spat
pimcc -o m.onnx --stop-after spat
pimcc -o chip.json --chip chip.json --stop-after sched m.onnx
pimcc -o out/network.json --chip out/chip.json --stop-after sched m.onnx
pimcc -o external/data --stop-after spat external/model.onnx
pimcc -o new --write-plan m.onnx m.onnx
pimcc -o new --keep . named.spat
spatmerge --write-plan model.spat model.spat
pimplot graph -o model.spat model.spat
pimplot floorplan -o out/config.json out
pimsim --timing-only --trace out/core_0.pim out
pimsim -i results/output_1.npy -o results out
spatrun -i results/output_1.npy -o results model.spat
END
    find . -type f ! -name 'misused.*' -exec cksum {} + | sort | diff - <(sort "$BATS_FILE_TMPDIR/sums")
}

@test "a plan may be brought up to date in place" {
    pimcc --write-plan plan.json -o out "$MODEL"
    pimcc --plan plan.json --write-plan plan.json -o out "$MODEL"
}

@test "output that cannot be written is an error" {
    refuses 'No space left' into_full_disk pimcc --check "$MODEL"
    refuses 'No space left' into_full_disk pimcc --rules
    refuses 'No space left' into_full_disk pimcc "$MODEL"
    refuses 'No space left' into_full_disk pimsweep --help
    # shellcheck disable=SC2016 # for the inner shell
    refuses 'Bad file descriptor' bash -c 'pimcc --check "$0" >&-' "$MODEL"
}

@test "private outputs stay private" {
    compile_example
    write_all() {
        pimemit -o out model.pim2
        pimconvert -o converted out
        pimcc --stop-after spat -o stream "$MODEL"
        pimplot floorplan -o plan.svg out
        spatrun --seed 1 -o results model.spat
    }
    write_all
    touch converted/notes
    chmod 2750 out converted results
    chmod 600 stream plan.svg results/output_0.npy
    write_all
    [[ $(stat -c %a out converted results stream plan.svg results/output_0.npy | xargs) == '2750 2750 2750 600 600 600' ]]
}

@test "a failure leaves the file behind a link whole, and a success writes through it" {
    compile_example
    echo old >real.svg
    ln -s real.svg link.svg
    refuses 'missing' pimplot floorplan -o link.svg missing
    [[ $(<real.svg) == old ]]
    pimplot floorplan -o link.svg out
    [[ -L link.svg ]]
    grep -q '<svg' real.svg
}

@test "-o may be a mount point" {
    compile_example
    mkdir volume source results sweep
    touch file target
    # shellcheck disable=SC2016 # for the inner shell
    in_own_mounts '
        for folder in volume results sweep; do mount -t tmpfs none $folder; done
        pimcc --json --core-count 8 -o volume "$MODEL"
        pimemit -o volume model.pim2
        diff -r out volume
        (cd volume && pimemit -o . ../model.pim2)
        diff -r out volume
        spatrun --seed 1 -o results model.spat
        pimsim -i results/input_0.npy -o results volume
        pimsweep "$MODEL"
        mount --bind source volume
        pimemit -o volume model.pim2
        mount --bind file target
        pimcc --stop-after spat -o target "$MODEL"'
    diff -r out source
    cmp file model.spat
}

@test "what a killed pimemit leaves is removed by the next run, but a running one's is not" {
    compile_example
    drafts() { [[ $(find place -path '*/.partial*/config.json' | wc -l) == "$1" ]]; }
    # While we hold this lock, pimemit waits with its finished draft.
    mkdir -p place/out
    touch place/out/notes
    exec 4>place/out/.pimutils-unfinished
    flock 4
    pimemit -o place/out model.pim2 3>&- 4>&- &
    await drafts 1
    pimemit -o place/other model.pim2
    drafts 1
    kill -KILL $!
    wait $! || exec 4>&-
    pimemit -o place/out model.pim2
    [[ $(ls -A place) == $'other\nout' ]]
}

@test "a directory that was left half replaced is no program, and the next run mends it" {
    compile_example
    cp -r out whole
    touch out/notes
    # A folder in an artifact's place stops the replacement midway.
    mkdir out/core_99.pim
    refuses 'core_99.pim' pimemit -o out model.pim2
    refuses 'has no config.json' pimsim out
    rmdir out/core_99.pim
    pimemit -o out model.pim2
    rm out/notes
    diff -r whole out
}
