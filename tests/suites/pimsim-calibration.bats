# The ranges of the quantized device: which values share one, how they are chosen, and how they are saved.
load ../helpers/common
load ../helpers/programs

# computes CODE: a program that loads x to address 0 and four constants to address 4, and stores y from address 8.
# Register n holds 4 (n - 1), so registers 1, 2 and 3 point at those, and 4 to 7 at spare vectors.
computes() {
    program "sldi rd=2 imm=4; sldi rd=3 imm=8; sldi rd=4 imm=12; sldi rd=5 imm=16; sldi rd=6 imm=20; sldi rd=7 imm=24
        sldi rd=10 imm=8; sldi rd=12 imm=4; ld rd=1 size=4; ld rd=2 rs1=10 size=4; $1; st rd=12 rs1=3 size=4"
}

constants() {
    floats 0 0 0 0 0 0 0 0 "$@" >prog/memory.bin
}

# samples COUNT AWK: an .npy of COUNT samples, where AWK gives element i of sample s from r, which is in [-1, 1].
samples() {
    local numbers
    mapfile -t numbers < <(awk -v count="$1" "BEGIN { for (n = 0; n < 4 * count; n++) {
        s = int(n / 4); i = n % 4; r = sin(n * n + 1); print ($2) } }")
    floats "$1x4:" "${numbers[@]}"
}

# agrees TOLERANCE [OPTION]...: the device's outputs for x.npy are within that share of the greatest ideal one.
agrees() {
    pimsim -i x.npy -o ideal prog >/dev/null
    pimsim -i x.npy -o rounded --device quantized "${@:2}" prog >/dev/null
    pimcmp -t "$1" rounded ideal
}

SQUARES='vvmul rd=3 rs1=1 rs2=1 len=4'

@test "a large value does not take the range of a small one of the same operation" {
    computes 'vvmul rd=4 rs1=1 rs2=1 len=4; vsigm rd=5 rs1=1 len=4; vvmul rd=3 rs1=5 rs2=5 len=4'
    constants 0 0 0 0
    samples 32 '30 * r' >x.npy
    agrees 0.01
}

@test "the range of a long sum does not swallow its first terms" {
    # A sum of 256 terms, by doubling.
    computes "vvadd rd=3 rs1=1 rs2=1 len=4$(printf '; vvadd rd=3 rs1=3 rs2=3 len=4%.0s' {1..7})"
    constants 0 0 0 0
    samples 32 r >x.npy
    agrees 0.03
}

@test "masks of any size neither ruin a range nor leak" {
    computes 'vvadd rd=4 rs1=1 rs2=2 len=4; vvsub rd=4 rs1=4 rs2=1 len=4; vvadd rd=4 rs1=4 rs2=1 len=4
        vtanh rd=3 rs1=4 len=4 variant=exp'
    samples 32 r >x.npy
    for masks in '-100 -100' '-10000 -1e9' '-3.4028235e38 -inf'; do
        # shellcheck disable=SC2086
        constants 0 0.5 $masks
        agrees 0.02
    done
}

@test "a mask that calibration did not meet still masks" {
    computes 'vvadd rd=4 rs1=1 rs2=2 len=4; vvadd rd=4 rs1=4 rs2=2 len=4; vtanh rd=3 rs1=4 len=4 variant=exp'
    constants 0 0.1 0.2 0.3
    samples 32 r >plain.npy
    samples 32 'i == 3 ? -10000 : r' >x.npy
    agrees 0.02 --calibrate plain.npy
}

@test "truth values stay exact, and a branch that is not chosen may be infinite or NaN" {
    # y = x > 0 ? log(x) : x. The negation is computed as 1 - c * c, which must come out as exactly 0.
    computes 'lldi rd=7 len=4; vvmax rd=4 rs1=1 rs2=7 len=4 variant=greater; vvmul rd=4 rs1=4 rs2=4 len=4
        vtanh rd=5 rs1=1 len=4 variant=log; vvmul rd=5 rs1=5 rs2=4 len=4 variant=select
        vvsub rd=4 rs1=2 rs2=4 len=4; vvmul rd=6 rs1=1 rs2=4 len=4 variant=select; vvadd rd=3 rs1=5 rs2=6 len=4'
    constants 1 1 1 1
    samples 32 'i ? 4 * r : 0' >x.npy
    agrees 0.03
}

@test "whole numbers and changes of scale lose nothing" {
    computes 'vvmul rd=4 rs1=1 rs2=2 len=4; vtanh rd=4 rs1=4 len=4 variant=round; vvadd rd=3 rs1=4 rs2=4 len=4'
    constants 37 37 37 37
    samples 32 r >x.npy
    agrees 0
}

@test "blank samples at the start and a sorted set do not ruin the ranges" {
    computes "$SQUARES"
    constants 0 0 0 0
    samples 80 's < 48 ? 0 : 9 * r' >x.npy
    agrees 0.01
    samples 320 '(s < 160 ? 1 : 9) * r' >x.npy
    agrees 0.03
}

@test "an outlier is left out of calibration with a warning, and the report shows what it clipped" {
    computes "$SQUARES"
    constants 0 0 0 0
    samples 32 'n == 4 * 20 ? 1e4 : r' >x.npy
    reported . -i x.npy --device quantized >report.json 2>warnings
    grep "leaves out 1 of 32 samples .* sample 20 reaches 10000 in input 'x'" warnings
    jq -e '.output_snr_db > 45 and .clipped == {dac: 0, adc: 0, results: (1 / 128)}' report.json
    pimsim -i x.npy --device quantized prog | grep '^clipped .* 0.78% of results'
}

@test "--calibrate takes the ranges from other samples" {
    computes "$SQUARES"
    constants 0 0 0 0
    samples 32 r >x.npy
    samples 40 'r / 2' >small.npy
    reported '.clipped.results > 0.5' -i x.npy --device quantized --calibrate small.npy | grep true
    pimsim -i x.npy --device quantized --calibrate x=small.npy --save-ranges chosen.json prog >/dev/null
    pimsim -i small.npy --device quantized --save-ranges own.json prog >/dev/null
    cmp chosen.json own.json
    run -2 pimsim -i x.npy --calibrate small.npy prog
    run -2 pimsim -i x.npy --device quantized --calibrate small.npy --ranges own.json prog
}

@test "a narrow ADC gets the limit of least error, which clips" {
    local digits=$ROOT/pipelines/digits
    pimcc -o prog "$digits/model.onnx"
    for factor in 0.5 1 2; do
        reported '{snr: .output_snr_db, clipped: .clipped.adc}' -i "$digits/images.npy" --set adc_resolution=4 \
            --device-set adc=lumped --device-set adc_range=$factor
    done | jq -se '.[1].snr > .[0].snr and .[1].snr > .[2].snr and .[1].clipped > 0.001'
}

@test "saved ranges of other weights or biases are refused" {
    computes 'mvmul rd=3 rs1=1 mbiw=8; lldi rd=3 offset_value=3 len=1; vvadd rd=3 rs1=3 rs2=2 len=4'
    constants 1 2 3 4
    samples 16 r >x.npy
    pimsim -i x.npy --device quantized --save-ranges ranges.json prog >/dev/null
    agrees 0.06 --ranges ranges.json
    constants 1 2 3 5
    refuses 'holds the ranges of other weights' pimsim -i x.npy --device quantized --ranges ranges.json prog
    constants 1 2 3 4
    floats 1 2 -3 4 5 -7 >prog/weights/crossbar_0.bin
    refuses 'holds the ranges of other weights' pimsim -i x.npy --device quantized --ranges ranges.json prog
}

@test "saved ADC limits serve only the converters that they were found for" {
    computes 'mvmul rd=3 rs1=1 mbiw=8; lldi rd=3 offset_value=3 len=1'
    constants 0 0 0 0
    samples 16 r >x.npy
    pimsim -i x.npy --device quantized --save-ranges ranges.json prog >/dev/null
    pimsim -i x.npy --device-set adc=lumped --ranges ranges.json -o saved prog >/dev/null 2>warnings
    grep 'calibrated anew' warnings
    pimsim -i x.npy --device-set adc=lumped -o fresh prog >/dev/null
    cmp saved/output_0.npy fresh/output_0.npy
    jq '.format = 3' ranges.json >newer.json
    refuses 'has ranges of format 3' pimsim -i x.npy --device quantized --ranges newer.json prog
}
