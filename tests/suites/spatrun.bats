#!/usr/bin/env bats
# spatrun, pimcmp, and the tensor files that they share with pimsim.

load ../helpers/common

# npy FILE DESCR FORTRAN SHAPE BYTES
npy() {
    printf '\223NUMPY\1\0\166\0%-117s\n%b' "{'descr': '$2', 'fortran_order': $3, 'shape': $4, }" "$5" >"$1"
}

# tensor NAME SHAPE VALUE...: makes NAME/output_0.pb
tensor() {
    printf 'case %s\noutput t %s\n' "$1" "${*:2}" | onnx_cases
}

difference_model() {
    onnx_cases <<<$'case m\ninput a [2] 5 7\ninput b [2] 1 2\ny = Sub a b\noutput y [2] 4 5'
    onnx2spat m/model.onnx >spat
}

@test "spatrun gives each kind of node its meaning" {
    pimcat --pack >spat <<'END'
{"is":"pimutils","format":1,"stage":"spat"}
{"is":"tensor","id":0,"kind":"input","shape":[4]}
{"is":"tensor","id":1,"kind":"constant","shape":[3]}
{"is":"tensor","id":2,"kind":"computed","shape":[1,1,2,1]}
{"is":"tensor","id":3,"kind":"computed","shape":[2]}
{"is":"tensor","id":4,"kind":"computed","shape":[2]}
{"is":"tensor","id":5,"kind":"computed","shape":[3]}
{"is":"tensor","id":6,"kind":"computed","shape":[10]}
{"is":"input","name":"x","tensor":0}
{"is":"node","kind":"conv","name":"c","result":2,"inputs":[
  {"tensor":0,"offset":0,"sizes":[1,1,4,1],"strides":[0,0,1,0]},
  {"tensor":1,"offset":0,"sizes":[1,2,1,1],"strides":[0,1,0,0]},{"tensor":1,"offset":2,"sizes":[1],"strides":[1]}],
  "conv":{"rows":{"size":1,"stride":1,"dilation":1,"pad":0},"columns":{"size":2,"stride":2,"dilation":2,"pad":1},"groups":1}}
{"is":"node","kind":"matmul","name":"d","result":3,"inputs":[
  {"tensor":0,"offset":0,"sizes":[2,2],"strides":[2,1]},{"tensor":0,"offset":3,"sizes":[2,2],"strides":[0,-1]}]}
{"is":"node","kind":"map","name":"m","result":4,"inputs":[{"tensor":3,"offset":0,"sizes":[2],"strides":[1]}],
  "steps":[{"op":"number","of":[],"number":12},{"op":"sub","of":[0,1]},{"op":"relu","of":[2]}]}
{"is":"node","kind":"reduce","name":"r","result":5,"inputs":[{"tensor":0,"offset":0,"sizes":[4],"strides":[1]}],
  "reduce":{"op":"add","axis":0,"size":2,"stride":2,"dilation":1,"pad":1}}
{"is":"node","kind":"copy","name":"j","result":6,"pieces":[
  {"start":[0],"tensor":2,"offset":0,"sizes":[2],"strides":[1]},{"start":[2],"tensor":3,"offset":0,"sizes":[2],"strides":[1]},
  {"start":[4],"tensor":4,"offset":0,"sizes":[2],"strides":[1]},{"start":[6],"tensor":-1,"offset":0,"sizes":[1],"strides":[1]},
  {"start":[7],"tensor":5,"offset":0,"sizes":[3],"strides":[1]}]}
{"is":"output","name":"y","tensor":6,"offset":0,"sizes":[10],"strides":[1]}
{"is":"data","of":1,"offset":0,"floats":[10,100,0.5]}
{"is":"end"}
END
    tensor x '[4]' 1 2 3 4
    tensor y '[10]' 200.5 420.5 10 24 0 12 0 1 5 4
    spatrun -i x/output_0.pb -o results spat
    pimcmp -t 0 results y
}

@test "inputs bind in order or by name, and a wrong one is explained" {
    difference_model
    spatrun -i m/input_0.pb -i m/input_1.pb -o ordered spat
    spatrun -i m/input_1.pb -i a=m/input_0.pb -o named spat
    pimcmp ordered m
    pimcmp named m
    tensor long '[3]'
    refuses "has shape 3, but input 'a' has shape 2" spatrun -i long/output_0.pb -i m/input_1.pb -o out spat
    refuses "input 'b' (2) has no file" spatrun -i m/input_0.pb -o out spat
    refuses "input 'a' is given twice" spatrun -i a=m/input_0.pb -i a=m/input_0.pb -o out spat
    refuses "'c=m/input_0.pb' names no input" spatrun -i c=m/input_0.pb -o out spat
    [[ ! -e out ]]
}

@test "a leading axis holds samples, and an input without one serves them all" {
    difference_model
    tensor three '[3,2]' 1 2 3 4 5 6
    tensor expected '[3,2]' 0 0 2 2 4 4
    spatrun -i three/output_0.pb -i m/input_1.pb -o results spat
    pimcmp -t 0 results expected
    tensor two '[2,2]'
    refuses "has 2 samples, but an earlier input has 3" spatrun -i three/output_0.pb -i two/output_0.pb -o out spat
}

@test "--seed makes the same inputs again, and saves them" {
    difference_model
    spatrun --seed 1 -o first spat
    spatrun --seed 1 -o again spat
    spatrun --seed 2 -o other spat
    spatrun -i first/input_0.npy -i first/input_1.npy -o replayed spat
    diff -r first again
    cmp first/output_0.npy replayed/output_0.npy
    run -1 pimcmp first other
}

@test "results replace an earlier run's whole, or not at all" {
    difference_model
    mkdir results
    touch results/{output_0.npy,output_1.npy,notes}
    spatrun -i m/input_0.pb -i m/input_1.pb -o results spat
    [[ $(ls -A results) == $'notes\noutput_0.npy' ]]
    npy expected '<f4' False '(2,)' '\0\0\0200\0100\0\0\0240\0100'
    cmp results/output_0.npy expected
    tensor many '[2000,2]'
    refuses "File too large" bash -c 'ulimit -f 1 && spatrun -i many/output_0.pb -i m/input_1.pb -o results spat'
    cmp results/output_0.npy expected
    [[ $(ls -A results) == $'notes\noutput_0.npy' ]]
}

@test "spatrun refuses a later stage's stream" {
    difference_model
    spatmerge spat >sched
    refuses "is the output of spatmerge" spatrun --seed 1 -o out sched
}

@test ".npy files of any element type, byte order and axis order are read" {
    tensor t '[2,3]' 1 2 3 4 5 -6
    npy int8 '|i1' False '(2, 3)' '\01\02\03\04\05\0372'
    npy fortran '|i1' True '(2, 3)' '\01\04\02\05\03\0372'
    npy big '>i2' False '(2L, 3L)' '\0\01\0\02\0\03\0\04\0\05\0377\0372'
    npy half '<f2' False '(2,3)' '\0\074\0\0100\0\0102\0\0104\0\0105\0\0306'
    for file in int8 fortran big half; do
        pimcmp -t 0 $file t/output_0.pb
    done
    tensor scalar '[]' -2.5
    npy double '>f8' False '()' '\0300\04\0\0\0\0\0\0'
    pimcmp -t 0 - scalar/output_0.pb <double
}

@test "damaged tensors are refused" {
    npy short '<f4' False '(2,)' '\0\0\0\0'
    refuses "has 4 bytes of data, but 2 float32 needs 8" pimcmp short short
    npy huge '<f4' False '(4294967296, 4294967296)' ''
    refuses "over the limit" pimcmp huge huge
    npy negative '<f4' False '(-1,)' ''
    refuses "negative size" pimcmp negative negative
    npy objects '|O' False '(1,)' ''
    refuses "not booleans, integers or floats" pimcmp objects objects
    head -c 40 short >header
    refuses "header is cut short" pimcmp header header
    echo hello >text
    refuses "is not a .npy or ONNX .pb tensor" pimcmp text text
}

@test "pimcmp shows the worst element, and its tolerances decide the status" {
    tensor actual '[2,2]' 1 1 1.5 1.01
    tensor expected '[2,2]' 1 1 1 1
    run -1 pimcmp actual expected
    [[ $output == "actual/output_0.pb: differs in 2 of 4 elements: worst error 0.25 at [1,0]: 1.5, expected 1" ]]
    run -1 pimcmp --tolerance 0.24 actual expected
    pimcmp --tolerance 0.26 actual expected
    pimcmp --absolute 0.5 actual expected
    run -1 pimcmp --quiet actual expected
    [[ ! $output ]]
}

@test "pimcmp fails on other shapes, missing results and NaN" {
    tensor row '[1,2]' 1 2
    tensor list '[2]' 1 2
    tensor nan '[2]' 1 nan
    run -1 pimcmp row list
    [[ $output == *"has shape 1x2, expected 2" ]]
    run -1 pimcmp -t 1e9 -a 1e9 nan list
    run -1 pimcmp -t 1e9 list nan
    pimcmp nan nan
    mkdir empty more
    cp list/output_0.pb more
    cp list/output_0.pb more/output_1.pb
    refuses "empty: has no output_0.npy" pimcmp empty empty
    refuses "list: has no output_1.npy" pimcmp list more
    run -2 pimcmp list
}
