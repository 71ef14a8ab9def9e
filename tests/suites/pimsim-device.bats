# Quantisation, device errors and accuracy.
load ../helpers/common
load ../helpers/programs
load ../helpers/stages

DIGITS=$ROOT/pipelines/digits

setup_file() {
    onnx2spat "$DIGITS/model.onnx" | spatmerge | spat2pim | pimbuf | pimcoalesce | pimemit -o "$BATS_FILE_TMPDIR/digits"
}

digits() {
    pimsim -i "$DIGITS/images.npy" --labels "$DIGITS/labels.npy" "$@" "$BATS_FILE_TMPDIR/digits"
}

@test "without errors, wide converters converge to the ideal results" {
    analog converges
}

# each_kernel_set COMMAND...: runs it with the widest vector instructions, and on x86 also with the narrower ones.
each_kernel_set() {
    "$@"
    [[ $(uname -m) != x86_64 ]] || PIMSIM_KERNELS=baseline "$@"
    ! grep -qw avx2 /proc/cpuinfo || PIMSIM_KERNELS=avx2 "$@"
}

@test "a product equals its conversions one by one, whether or not they are skipped" {
    each_kernel_set analog conversions
}

@test "a lumped ADC has even steps up to its limit, a 1-bit ADC two codes, and 8-bit results 256" {
    each_kernel_set analog rounding
}

@test "wire resistance agrees with a direct solution of the circuit" {
    analog wires
}

@test "each bit of the ADC gains 6 dB" {
    analog six-db
}

@test "each error has the mean and variance of its formula, and each replica its own" {
    each_kernel_set analog errors
}

@test "the digits keep their accuracy at 8 bits, and lose it as noise grows" {
    equal "$(digits --json --device ideal | jq -c '[.arithmetic, .accuracy.top1, .accuracy.labels]')" '["ideal",0.9975,400]'
    for adc in lumped exact; do
        digits --json --device quantized --device-set adc=$adc | jq -e '.accuracy | .ideal_top1 == 0.9975 and .top1 > 0.9875'
    done
    for noise in 0.05 0.15 0.5; do
        digits --json --trials 3 --device-set programming_noise=$noise
    done | jq -se 'map(.accuracy.top1) | .[0] > .[1] + 0.05 and .[1] > .[2] + 0.05'
}

@test "a seed fixes every byte for any number of threads, and another seed changes them" {
    for device in rram pcm; do
        digits --device $device --seed 5 --trials 2 --json --threads 1 -o one >one.json
        digits --device $device --seed 5 --trials 2 --json --threads 4 -o four >four.json
        digits --device $device --seed 6 -o other >/dev/null
        cmp one.json four.json
        cmp one/output_0.npy four/output_0.npy
        run ! cmp -s one/output_0.npy other/output_0.npy
    done
}

@test "trials give a mean and a spread, and layers their noise" {
    digits --json --trials 4 --device-set programming_noise=0.2 >report.json
    jq -e '.accuracy | .top1 as $mean | [.trials[].top1] |
        length == 4 and (add / 4 - $mean | fabs) < 1e-9 and (unique | length) > 1' report.json
    jq -e '.accuracy | .top1 as $mean | (([.trials[].top1 - $mean | . * .] | add / 3 | sqrt) - .top1_sd | fabs) < 1e-9' report.json
    # The first layer has no noise but its own; the second inherits some.
    jq -e '.layers | INDEX(.name) | (.conv1.snr_db - .conv1.own_snr_db | fabs) < 1.5 and .conv2.snr_db < .conv2.own_snr_db - 1' report.json
    digits --device rram --trials 2 >report
    grep 'values .*device rram' report
    grep 'spread .* over 2 chips' report
    grep -A9 signal-to-noise report | grep conv2
}

@test "saved ranges give the same results, and only to their own program" {
    for adc in lumped exact; do
        digits --device-set adc=$adc --save-ranges ranges.json -o first >/dev/null
        digits --device-set adc=$adc --ranges ranges.json -o second >/dev/null
        cmp first/output_0.npy second/output_0.npy
    done
    jq '.converters[].input[1] /= 8' ranges.json >narrow.json
    digits --device quantized --ranges narrow.json --json | jq -e '.output_snr_db < 10'
    jq 'del(.results[0])' ranges.json >foreign.json
    refuses 'does not hold the ranges of' digits --device quantized --ranges foreign.json
    jq '.converters[0].inptu = [0, 1]' ranges.json >mistyped.json
    refuses 'converters[0]: not as --save-ranges writes it: 1 object item(s) left unpacked: inptu' digits --device quantized --ranges mistyped.json
}

@test "top-1 and top-5 count ranks, and the first of equal scores wins" {
    program 'ld size=8; sldi rd=2 imm=16; st rd=2 size=8'
    configure '.inputs[0].shape = [8] | .outputs[0] += {shape: [8], address: 16}'
    floats 4x8: {1..8} {1..8} {1..8} 0 0 0 0 0 0 0 0 >x.npy
    floats 4: 7 3 2 1 >labels.npy
    equal "$(reported '.accuracy | [.top1, .top5]' -i x.npy --labels labels.npy)" '[0.25,0.75]'
    floats 3: 1 2 3 >labels.npy
    refuses 'has 3 labels, but there are 4 samples' pimsim -i x.npy --labels labels.npy prog
    floats 4: 1 2 3 8 >labels.npy
    refuses 'label 3 is 8, but the classes are 0 to 7' pimsim -i x.npy --labels labels.npy prog
}

@test "device files are checked, and built-in ones print as files" {
    equal "$(pimsim --devices | cut -d' ' -f1 | xargs)" 'pcm quantized rram'
    pimsim --device pcm --print-device >mine.json
    pimsim --device mine.json --print-device | cmp - mine.json
    echo '{"programing_noise": 0.1}' >bad.json
    refuses 'did you mean programming_noise?' pimsim --device bad.json
    refuses 'stuck_on is 2, but must be a number from 0 to 1' pimsim --device-set stuck_on=2
    refuses 'must be exact or lumped' pimsim --device-set adc=flash
    refuses 'neither a file nor a built-in device (pcm, quantized, rram)' pimsim --device sram
}

@test "a setting that has no effect is refused" {
    for key in age=1e6 drift_start=1 drift_compensation=true; do
        refuses "${key%=*} has no effect" digits --device rram --device-set $key
    done
    for key in drift_exponent=0.05 drift_spread=0.01 on_off_ratio=10 on_resistance=1e4 read_time=1e-6 'programming_noise_curve=[0,1,0,0,0]'; do
        refuses "${key%=*} has no effect" digits --device-set "$key"
    done
    refuses 'adc_range has no effect' digits --device-set adc_limit=8 --device-set adc_range=0.5
    pimsim --device rram --print-device >printed.json
    refuses 'age has no effect' digits --device printed.json --device-set age=1e6
}

@test "an ADC with spare codes follows adc_range, and resolves the resting current of offset cells" {
    snr() { digits --json "$@" | jq .output_snr_db; }
    holds "$(snr --device-set adc_range=0.1) < $(snr) - 10"
    holds "$(snr --device-set cells=offset --device-set on_off_ratio=100) > 25"
}

@test "a sweep may pass through settings that switch others off" {
    pimsim --device rram --device-set programming_noise=0 --print-device >/dev/null 2>warnings
    pimsim --device pcm --device-set age=0 --print-device >/dev/null 2>>warnings
    pimsim --device-set age=1e6 --device-set drift_exponent=0 --print-device >/dev/null 2>>warnings
    [[ ! -s warnings ]]
    pimsweep -o sweep --device pcm -v device.age=3600,0 -i "$DIGITS/images.npy" --labels "$DIGITS/labels.npy" \
        "$DIGITS/model.onnx" >table
    equal "$(grep -c digits table)" 2
}

@test "a file with a setting that has no effect opens with a warning" {
    echo '{"age": 1e6}' >aged.json
    pimsim --device aged.json --print-device 2>warnings | jq -e '.age == 1e6'
    grep 'aged.json: age has no effect' warnings
}

@test "the ADC is exact by default, so wide DACs cost accuracy" {
    digits --device quantized | grep 'exact ADC of 8 bits'
    for bits in 1 8; do
        digits --json --device-set round_results=false --set adc_resolution=6 --set dac_resolution=$bits
    done | jq -se '.[0].output_snr_db > .[1].output_snr_db + 3'
}

@test "tables are checked, print as they were read, and give way to a number" {
    echo '{"programming_noise": [[0, 0.01], [1, 0.03]], "read_noise": 0.01}' >measured.json
    equal "$(pimsim --device measured.json --print-device | jq -c '[.programming_noise, .read_noise]')" '[[[0,0.01],[1,0.03]],0.01]'
    pimsim --device measured.json --device-set programming_noise=0.1 --print-device | jq -e '.programming_noise == 0.1'
    refuses 'must be a fraction of the greatest' pimsim --device-set 'read_noise=[[0,0],[25,0.1]]'
    refuses 'must ascend, but point 2 has 0.5 after 1' pimsim --device-set 'read_noise=[[1,0],[0.5,0.1]]'
    refuses 'point 2 of read_noise has the value -1' pimsim --device-set 'read_noise=[[0,0],[1,-1]]'
    refuses 'point 1 of read_noise must be [CONDUCTANCE, VALUE]' pimsim --device-set 'read_noise=[0,1]'
    refuses 'must have from 2 to 64 points' pimsim --device-set 'read_noise=[]'
}

@test "blocks read more zeros than im2col, and lose accuracy only if cells at rest are noisy" {
    pimcc --im2col --write-plan plan.json -o plain "$DIGITS/model.onnx"
    jq '{layers: [.layers[] | select(.name == "conv2" and .rows) | del(.cores) +
        {rows: "gather 8", columns: "gather 4", strips: 1, tap_rows: 3, tap_columns: 3, inputs: 16, outputs: 32}]}' plan.json >wide.json
    pimcc --plan wide.json -o wide "$DIGITS/model.onnx"
    for noise in 0.02 '[[0,0],[0.01,0.02]]'; do
        for program in wide plain; do
            pimsim --json -i "$DIGITS/images.npy" --trials 8 --device-set adc=lumped --device-set "programming_noise=$noise" "$program"
        done
    done | jq -s 'map({zero_weights, snr: (.layers | INDEX(.name).conv2.own_snr_db)})' | tee /dev/stderr |
        jq -e '.[0].zero_weights > .[1].zero_weights + 0.2 and .[0].snr < .[1].snr - 2 and .[2].snr > .[3].snr - 1'
}

@test "headroom leaves a model's own scales alone, also with saved ranges" {
    model quantised <<END
input x [1,32]
const w [32,8]
const scale [] 0.01
const zero:int8 [] 0
q = QuantizeLinear x scale zero
d = DequantizeLinear q scale zero
y = MatMul d w
output y
END
    spatmerge quantised.spat | after_merge >quantised.pim
    spatrun --seed 1 --samples 8 -o given quantised.spat
    local options=(--device quantized --set adc_resolution=16 -i given/input_0.npy quantised.pim)
    pimsim --save-ranges ranges.json -o fresh "${options[@]}"
    for headroom in 0.5 4; do
        pimsim --ranges ranges.json --device-set headroom=$headroom -o saved "${options[@]}"
        pimcmp --tolerance 1e-5 saved fresh
    done
}
