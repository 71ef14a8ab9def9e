# Data sets and labels in the forms that frameworks save.
load ../helpers/common
load ../helpers/programs

DATA=$ROOT/tests/data/tensors
X='1 2 3 4 8 7 6 5 0 9 0 0' # as in the .npz files. Their labels are 3, 0 and 2, and the last is wrong.

# identity SHAPE: prog copies its input x, of four elements and that shape, to its output.
identity() {
    program 'ld size=4; sldi rd=4 imm=4; st rd=4 size=4'
    # shellcheck disable=SC2016 # the variables are jq's
    configure "$1"' as $shape | (.inputs[0], .outputs[0]) += {shape: $shape, strides: [range($shape | length) as $axis |
        reduce $shape[$axis + 1:][] as $size (1; . * $size)]}'
}

# tensor SHAPE: X in that shape.
tensor() {
    # shellcheck disable=SC2086 # one argument for each number
    floats "$1:" $X
}

# copies SHAPE ARGUMENT: with that input, prog writes X in that shape.
copies() {
    pimsim -i "$2" -o out prog >/dev/null
    pimcmp -t 0 out/output_0.npy <(tensor "$1")
}

# scores [OPTION]...: two of the three samples are right.
scores() {
    equal "$(reported '.accuracy | [.labels, (.top1 * 3 | round)]' "$@")" '[3,2]'
}

@test "samples may lie along the input's batch axis, and the results then do too" {
    identity '[1, 1, 2, 2]'
    copies 3x1x2x2 <(tensor 3x1x2x2)
    copies 3x1x1x2x2 <(tensor 3x1x1x2x2)
    copies 3x1x2x2 <(tensor 3x2x2)
    equal "$(reported .rounds -i <(tensor 3x1x2x2))" 3
    refuses "has shape 3x4, but input 'x' has shape 1x1x2x2" pimsim -i <(tensor 3x4) prog
    pimsim -i <(floats 2x2: 1 2 3 4) -o out prog
    pimcmp out/output_0.npy <(floats 1x1x2x2: 1 2 3 4)
}

@test "a data set is cut into the model's batches" {
    identity '[2, 2]'
    copies 6x2 <(tensor 6x2)
    equal "$(reported '[.rounds, .accuracy.labels, .accuracy.top1]' -i <(tensor 6x2) --labels <(floats 6: 1 1 0 0 1 0))" '[3,6,1]'
    refuses 'has 3 samples, which is not a multiple of 2' pimsim -i <(floats 3x2: 1 2 3 4 5 6) prog
    identity '[4]'
    refuses 'has shape 12' pimsim -i <(tensor 12) prog
}

@test "a result without the batch axis gets one" {
    identity '[1, 4]'
    configure '.outputs[0] += {shape: [2, 2], strides: [2, 1]}'
    copies 3x2x2 <(tensor 3x4)
}

@test "an archive gives an array by its name, by the input's name, or as its only one" {
    identity '[1, 4]'
    copies 3x4 "$DATA/stored.npz:x_test"
    copies 3x4 "x=$DATA/stored.npz:x_test"
    copies 3x4 "$DATA/deflated.npz"
    copies 3x4 "x=$DATA/zip64.npz"
    copies 3x4 "$DATA/single.npz"
    copies 3x4 -:x_test <"$DATA/stored.npz"
    cp "$DATA/stored.npz" 'run:1=a.npz'
    copies 3x4 'run:1=a.npz:x_test'
    scores -i "$DATA/stored.npz:x_test" --labels "$DATA/stored.npz:y_test"
    scores -i "$DATA/zip64.npz" --labels "$DATA/zip64.npz"
    pimcmp "$DATA/stored.npz:x_test" "$DATA/deflated.npz:x"
}

@test "spatrun takes archives and data sets too" {
    onnx_cases <<'END'
case m
input a [1,2]
input b [1,2]
y = Sub a b
output y [1,2]
END
    onnx2spat m/model.onnx >spat
    spatrun -i "$DATA/pair.npz" -o out spat
    pimcmp out/output_0.npy <(floats 1x2: -7 -5)
    spatrun -i "$DATA/pair.npz" -i a=<(floats 2x2: 10 20 30 40) -o out spat
    pimcmp out/output_0.npy <(floats 2x2: 2 13 22 33)
    refuses "input 'a' is given twice" spatrun -i "$DATA/pair.npz" -i "$DATA/pair.npz" -o out spat
    refuses 'is left over' spatrun -i "$DATA/pair.npz" -i "$DATA/single.npz" -o out spat
}

@test "an archive that is unclear or damaged is refused with the cause" {
    identity '[1, 4]'
    refuses "has the arrays 'y_test', 'x_test'; name one, as in" pimsim -i "$DATA/stored.npz" prog
    refuses "has no array 'x_train', only 'y_test', 'x_test'" pimsim -i "$DATA/stored.npz:x_train" prog
    refuses 'without NumPy arrays' pimsim -i "$DATA/checkpoint.zip" prog
    tensor 3x4 >x.npy
    refuses 'is not a .npz archive' pimsim -i x.npy:x prog
    refuses 'cut short' pimsim -i <(head -c 300 "$DATA/stored.npz") prog
    cp "$DATA/single.npz" flipped.npz
    printf '\1' | dd of=flipped.npz bs=1 seek=200 conv=notrunc status=none
    refuses 'CRC error' pimsim -i flipped.npz prog
}

@test "labels may be text or one-hot" {
    identity '[1, 4]'
    tensor 3x4 >x.npy
    local text
    for text in '3\n0\n2\n' '3\r0\r2' '\xef\xbb\xbflabel\r\n"3"\r\n\r\n 0 \r\n2\r\n\r\n' '# y\n3.0e+00\n0.0e+00\n2.0e+00\n' \
        '[3, 0, 2]' '0 0 0 1\n1 0 0 0\n0 0 1 0\n' 'sep=;\na;b;c;d\n0;0;0;1\n1;0;0;0\n0;0;1;0\n'; do
        scores -i x.npy --labels <(printf %b "$text")
    done
    scores -i x.npy --labels <(floats 3x1: 3 0 2)
    scores -i x.npy --labels <(floats 3x4: 0 0 0 1 1 0 0 0 0 0 1 0)
    scores -i x.npy --labels <(floats 3x1x4: 0 0 0 1 1 0 0 0 0 0 1 0)
}

@test "labels that are unclear are refused with the place" {
    identity '[1, 4]'
    tensor 3x4 >x.npy
    misread() {
        refuses "$1" pimsim -i x.npy --labels <(printf %b "$2") prog
    }
    misread 'has no line of numbers' 'cat\ndog\ncat\n'
    misread "line 2: 'n/a' is not a number" '3\nn/a\n2\n'
    misread "line 1: 'a.png' is not a number" 'a.png 3\nb.png 0\nc.png 2\n'
    misread 'line 3 has 2 numbers' '3\n0\n2 1\n'
    misread 'its shape is 3x2' ',label\n0,3\n1,0\n2,2\n'
    misread 'has 2 labels, but there are 3 samples' '3\n0\n'
    misread 'label 1 is 0.5' '3\n0.5\n2\n'
    misread 'the row of label 1 is not one 1 among zeros' '0 0 0 1\n1 1 0 0\n0 0 1 0\n'
    misread 'UTF-16' '\xff\xfe3\0\n\0'
}

@test "with labels the arithmetic is the chip's, unless it is told to be ideal" {
    onnx2spat "$ROOT/pipelines/digits/model.onnx" | spatmerge | spat2pim | pimbuf | pimcoalesce | pimemit -o prog
    local digits=(-i "$ROOT/pipelines/digits/images.npy" --labels "$ROOT/pipelines/digits/labels.npy" --set adc_resolution=2)
    equal "$(reported '[.arithmetic, .device, .accuracy.top1 < 0.98]' "${digits[@]}")" '["device","quantized",true]'
    equal "$(reported '[.arithmetic, .device, .accuracy.top1]' "${digits[@]}" --device ideal)" '["ideal",null,0.9975]'
    equal "$(reported .arithmetic "${digits[@]:0:2}")" '"ideal"'
    pimsim "${digits[@]}" prog | grep 'arithmetic of device quantized'
    pimsim "${digits[@]}" --device ideal prog | grep 'ideal arithmetic'
    run -2 pimsim --device ideal --device-set read_noise=0.1 prog
    run -2 pimsim "${digits[@]}" --device ideal --save-ranges ranges.json prog
}

@test "a sweep over trials may include the ideal device" {
    local example=$ROOT/pipelines/digits
    pimsweep -v device=ideal,rram --trials 2 --calibrate "$example/images.npy" \
        -i "$example/images.npy" --labels "$example/labels.npy" "$example/model.onnx" >table
    grep -P '\tideal\t.*\t99.75\t0\tideal\t' table
}

@test "an integer input that float32 would round is refused" {
    identity '[2, 2]'
    hex_npy exact i4 2,2 False 01000000 FF000000 01000002 80000000
    pimsim -i exact -o out prog
    pimcmp -t 0 out/output_0.npy exact
    hex_npy ids i4 2,2 False 00000000 00000000 FEFFFFFF 00000000
    refuses 'ids: element [1,0] is -16777217, which float32 cannot hold' pimsim -i ids prog
    refuses 'ids: element [1,0] is -16777217' pimsim -i exact --device rram --calibrate ids prog
    hex_npy doubles f8 2,2 False 4170000010000000{,,,}
    pimsim -i doubles prog

    onnx_cases <<<$'case m\ninput x:int64 [1]\ny = Neg x\noutput y'
    onnx2spat m/model.onnx >m.spat
    hex_npy wide i8 1, False 1000000000000001
    refuses 'wide: element [0] is 1152921504606846977' spatrun -i wide -o results m.spat
    hex_npy widest u8 1, False FFFFFFFFFFFFFFFF
    refuses 'is 18446744073709551615' spatrun -i widest -o results m.spat
}
