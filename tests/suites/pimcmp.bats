# Comparing tensors whose elements a float cannot hold.
load ../helpers/common

@test "with no tolerance, any two different values differ" {
    while read -r type first second shown; do
        hex_npy a "$type" 1, False "$first"
        hex_npy b "$type" 1, False "$second"
        run -1 pimcmp -t 0 a b
        [[ $output == *": $shown" ]]
        pimcmp -t 0 a a
    done <<'END'
i4 01000001 01000000 16777217, expected 16777216
u4 FFFFFFFF FFFFFFFE 4294967295, expected 4294967294
i8 7FFFFFFFFFFFFFFF 7FFFFFFFFFFFFFFE 9223372036854775807, expected 9223372036854775806
i8 8000000000000001 8000000000000000 -9223372036854775807, expected -9223372036854775808
u8 FFFFFFFFFFFFFFFF FFFFFFFFFFFFFFFE 18446744073709551615, expected 18446744073709551614
f8 3FF0000000000001 3FF0000000000000 1.0000000000000002, expected 1
f8 0000000000000001 0000000000000000 4.9406564584124654e-324, expected 0
f8 7FEFFFFFFFFFFFFF 7FF0000000000000 1.7976931348623157e+308, expected inf
END
}

@test "doubles beyond a float's range are compared within the tolerance" {
    hex_npy big f8 2, False 7FE0000000000000 7FE0000000000000
    hex_npy near f8 2, False 7FE0000000000001 7FE0000000000000
    hex_npy half f8 2, False 7FD0000000000000 7FE0000000000000
    pimcmp near big
    run -1 pimcmp half big
}

@test "values are compared across types, formats and axis orders" {
    hex_npy signed i8 1, False FFFFFFFFFFFFFFFF
    hex_npy unsigned u8 1, False FFFFFFFFFFFFFFFF
    hex_npy rounded f8 1, False 43F0000000000000
    run -1 pimcmp -t 0 signed unsigned
    run -1 pimcmp -t 0 rounded unsigned
    onnx_cases <<<$'case t\noutput t:int64 [2,2] 1 16777217 3 4'
    hex_npy columns i4 '2, 2' True 00000001 00000003 01000001 00000004
    hex_npy off i4 '2, 2' True 00000001 00000003 01000000 00000004
    pimcmp -t 0 columns t/output_0.pb
    run -1 pimcmp -t 0 off t/output_0.pb
}

@test "a NaN on both sides is counted, and --no-nan fails it" {
    hex_npy a f4 2, False 7FC00000 7F800000
    hex_npy b f4 2, False 7FC00000 FF800000
    [[ $(pimcmp a a) == *'1 of 2 are NaN on both sides' ]]
    run -1 pimcmp --no-nan a a
    run -1 pimcmp -t 1e9 -a 1e9 a b
}
