#!/usr/bin/env bats
# The importer. The models are text (see onnx_cases.c), in onnx/*.cases and below.

load ../helpers/common

# import CASE: the case's Spatial IR.
import() {
    local options=()
    [[ ! -e $1/options ]] || read -ra options <"$1/options"
    onnx2spat "${options[@]}" "$1/model.onnx"
}

# case_passes CASE TOLERANCE...: both spatrun and the compiled program give the case's expected outputs.
case_passes() {
    local file inputs=()
    for file in "$1"/input_*.pb; do
        inputs+=(-i "$file")
    done
    import "$1" >spat &&
        spatrun "${inputs[@]}" -o "$1/interpreted" spat &&
        pimcmp "${@:2}" "$1/interpreted" "$1" &&
        spatmerge --core-count 4 --crossbar-size 4 ${BASE_ISA:+--base-isa} spat | spat2pim | pimbuf | pimcoalesce | pimemit |
        pimsim "${inputs[@]}" -o "$1/simulated" >/dev/null &&
        pimcmp "${@:2}" "$1/simulated" "$1"
}

# cases_pass NAME [TOLERANCE]...
cases_pass() {
    local case failed=0 tolerance=("${@:2}")
    (($# > 1)) || tolerance=(-t 1e-4 -a 1e-6)
    onnx_cases <"$ROOT/tests/data/onnx/$1.cases"
    for case in */; do
        case_passes "${case%/}" "${tolerance[@]}" >log || { echo "$case failed" && cat log && failed=1; }
    done
    return $failed
}

# The records of the model on standard input, as one JSON array in graph.json.
graph() {
    { echo case m && cat; } | onnx_cases
    onnx2spat "$@" m/model.onnx | pimcat | jq -s . >graph.json
}

kinds() {
    jq -r '[.[] | select(.is == "node").kind] | join(" ")' graph.json
}

holds() {
    jq -e "def nodes: [.[] | select(.is == \"node\")]; def tensors: [.[] | select(.is == \"tensor\")]; $1" graph.json
}

# Refusing takes no more than this.
capped() (
    [[ ${SANITIZED:-} ]] || ulimit -v 1048576
    "$@"
)

@test "products" { cases_pass products; }
@test "run-time indices" { cases_pass indices; }
@test "element-wise operators, reductions and norms" { cases_pass elementwise; }
@test "the whole range of floats" { cases_pass range; }
@test "comparisons, choices, quotients and casts are exact" { cases_pass exact -t 0; }
@test "attention follows ONNX's text" { cases_pass attention; }
@test "onnxruntime's fused operators" { cases_pass fused; }
@test "--base-isa stands in for comparisons, choices and division by constants" { BASE_ISA=1 cases_pass base_isa; }
@test "data movement and compile-time operators" { cases_pass movement; }
@test "what other importers and compilers get wrong" { cases_pass pitfalls; }

@test "bad and oversized models are refused, with the cause" {
    onnx_cases <"$ROOT/tests/data/onnx/refusals.cases"
    for case in */; do
        echo "$case"
        refuses "$(<"$case/refused")" capped import "$case"
        [[ ! -s refused.out ]]
    done
}

@test "one message lists eight unsupported nodes, even behind others, and counts the rest" {
    {
        echo $'case m\ninput v0 [1,1,2,2]\nfirst: v1 = Tan v0\nsecond: v2 = DepthToSpace v1 mode=odd'
        for i in $(seq 3 11); do
            echo "v$i = Sinh v$((i - 1))"
        done
        echo $'unused = Cosh v0\noutput v11'
    } | onnx_cases
    refuses "11 nodes cannot be compiled" onnx2spat m/model.onnx
    grep -qx "  node 'first' (Tan): the operator is not supported" refused.err
    grep -q "node 'second' (DepthToSpace): attribute mode is 'odd'" refused.err
    [[ $(grep -c "^  node" refused.err) == 8 && $(tail -1 refused.err) == "  and 3 more" ]]
}

@test "functions that double at each level are refused" {
    {
        echo $'case m\nfunction F0 v\nw = Identity v\noutput w\nend'
        for i in $(seq 40); do
            printf 'function F%d v\na = local.F%d v\nb = local.F%d a\noutput b\nend\n' "$i" $((i - 1)) $((i - 1))
        done
        echo $'input x [1]\ny = local.F40 x\noutput y'
    } | onnx_cases
    refuses "compile-time work is over the limit" capped onnx2spat m/model.onnx
}

@test "files that are not models are named for what they are" {
    : >empty
    refuses "empty: is empty" onnx2spat empty
    printf 'version https://git-lfs.github.com/spec/v1\n' >pointer
    refuses "Git LFS pointer" onnx2spat pointer
    printf 'PK\3\4archive/data.pkl' >checkpoint
    refuses "PyTorch checkpoint" onnx2spat checkpoint
    head -c 1000 "$ROOT/pipelines/digits/model.onnx" >short
    refuses "damaged or cut short" onnx2spat short
    onnx2spat "$ROOT/pipelines/digits/model.onnx" >stream
    refuses "is a pimutils stream" onnx2spat stream
    refuses "No such file" onnx2spat missing
    refuses "Is a directory" onnx2spat .
}

@test "external data comes from the model's folder or below, and nowhere else" {
    printf '\0\0\0\0\0\0\200\77\0\0\0\100' >data # 0, 1 and 2
    for location in sub/data ../data "$PWD/data" link; do
        printf 'case %s\nexternal w [2] %s 4\noutput w [2] 1 2\n' "m$((++n))" "$location"
    done | onnx_cases
    mkdir m1/sub
    cp data m1/sub
    ln -s ../data m4/link
    onnx2spat m1/model.onnx | spatrun -o results
    pimcmp -t 0 results m1
    refuses "leads outside" onnx2spat m2/model.onnx
    refuses "$PWD/data" onnx2spat m3/model.onnx
    refuses "leads outside" onnx2spat m4/model.onnx
    refuses "named by its path" onnx2spat <m1/model.onnx
    truncate -s 11 m1/sub/data
    refuses "past the end" onnx2spat m1/model.onnx
}

@test "--list-files names each data file once, also in subgraphs, and opens none" {
    onnx_cases <<'END'
case m
external a [2] one.bin 0
external b [2] one.bin 8
graph branch
external c [2] sub/two.bin 0
output c
end
y = If a then_branch=$branch else_branch=$branch
output y
END
    [[ "$(onnx2spat --list-files m/model.onnx)" == $'m/one.bin\nm/sub/two.bin' ]]
    [[ "$(onnx2spat --list-files "$ROOT/pipelines/digits/model.onnx")" == '' ]]
}

@test "a pipe gives the same bytes as a file, and a full disk is an error" {
    model=$ROOT/pipelines/digits/model.onnx
    cmp <(onnx2spat "$model") <(onnx2spat < <(cat "$model"))
    run -1 bash -c "onnx2spat '$model' >/dev/full"
    [[ $output == *"No space left"* ]]
}

@test "a symbolic batch is 1, and --shape sizes every input that shares a symbol" {
    model=$'input a [n=1,2]\ninput b [n=1,2]\ny = Add a b\noutput y'
    graph <<<"$model"
    holds 'tensors | all(.shape == [1, 2])'
    graph --shape a=5x2 <<<"$model"
    holds 'tensors | all(.shape == [5, 2])'
    refuses "--shape names 'c', which is no input; the model has 'a', 'b'" onnx2spat --shape c=1 m/model.onnx
    run -2 onnx2spat --shape a=5y2 m/model.onnx
}

@test "--list-values and --output reach inside a model, and cut off what cannot be compiled" {
    graph --output first --output b <<'END'
input x [2,3]
first: a = Relu x
b = Transpose a
y = Tan b
output y
END
    holds '[.[] | select(.is == "output") | [.name, .sizes]] == [["a", [2, 3]], ["b", [3, 2]]]'
    [[ $(onnx2spat --output b --list-values m/model.onnx) == $'a\tfirst\tRelu\t2x3\nb\tTranspose_1\tTranspose\t3x2' ]]
    refuses "has no value or node 'c'" onnx2spat --output c m/model.onnx
}

@test "a refusal prints the options that cut off the tail, ready for a shell" {
    onnx_cases <<'END'
case m
input x [2]
it's$HOME = Relu x
kept = Neg x
bad = Tan it's$HOME
side = Abs x
y = Add bad side
output y
output kept
END
    refuses "These options cut off that tail" onnx2spat m/model.onnx
    eval "onnx2spat $(tail -1 refused.err) m/model.onnx" | pimcat | jq -r 'select(.is == "output").name' >names
    diff names - <<<$'kept\nit\'s$HOME\nside'
    onnx2spat --list-values m/model.onnx 2>errors | cut -f1 | sort | diff - <(sort names)
    grep -q "(Tan): the operator is not supported" errors
}

@test "--input cuts off a head, and keeps the inputs that are still read" {
    graph --input middle <<'END'
input x [2,3]
input offset [2]
middle: t = Transpose x
y = Add t offset
output y
END
    holds '[.[] | select(.is == "input").name] == ["t", "offset"] and tensors[0].shape == [3, 2]'
    refuses "has no value or node 'ghost'" onnx2spat --input ghost m/model.onnx
}

@test "--input needs --shape only if the head cannot be compiled" {
    onnx_cases <<<$'case m\ninput x [n=1,w=2]\nt = Tan x\ny = Relu t\noutput y [2] 0 3'
    refuses "These options cut off that head" onnx2spat --shape x=1x2 m/model.onnx
    [[ $(tail -1 refused.err) == "  --input t --shape t=SIZES" ]]
    refuses "input 't' has no shape" onnx2spat --input t m/model.onnx
    floats 2: -1 3 >t.npy
    onnx2spat --input t --shape t=2 m/model.onnx | spatrun -i t.npy -o results
    pimcmp -t 0 results/output_0.npy m/output_0.pb
}

@test "the refusals lead through a model whose head and tail both fail" {
    onnx_cases <<<$'case m\ninput x [2]\nt = Tan x\nr = Relu t\ny = Tan r\noutput y'
    refuses '  --input t --shape t=SIZES' onnx2spat m/model.onnx
    refuses '  --output r' onnx2spat --input t --shape t=2 m/model.onnx
    onnx2spat --input t --shape t=2 --output r m/model.onnx >/dev/null
}

@test "--fix makes an input a constant, from a number or a file" {
    onnx_cases <<'END'
case m
input x [n=2] 1 -2
input gain [n=2] 3 4
input rate:int64 [] 16000
const usual:int64 [] 16000
graph scale
a = Mul x gain
output a
end
graph negate
b = Neg x
output b
end
fast = Equal rate usual
y = If fast then_branch=$scale else_branch=$negate
output y [2] 3 -8
END
    refuses "--fix makes an input a constant" onnx2spat m/model.onnx
    onnx2spat --fix rate=16000 --fix gain=m/input_1.pb m/model.onnx | spatrun -i m/input_0.pb -o results
    pimcmp -t 0 results m
    onnx2spat --fix rate=8000 --fix gain=2 --shape x=2 m/model.onnx | spatrun -i m/input_0.pb -o results
    pimcmp -t 0 results/output_0.npy <(floats 2: -1 2)
    refuses "the value 0.5, which is no int64" onnx2spat --fix rate=0.5 m/model.onnx
    refuses "--fix gives input 'rate' the shape 2, but the model fixes it as scalar" \
        onnx2spat --fix rate=m/input_0.pb m/model.onnx
    refuses "--fix names 'y', which is no input" onnx2spat --fix y=1 m/model.onnx
    run -2 onnx2spat --fix rate m/model.onnx
}

@test "--no-data needs no file of weights, unless that file decides the program" {
    onnx_cases <<'END'
case m
input x [1,2]
external w [2,2] data 0
external v [2,2] data 16
external b [2] data 32
h = Gemm x w b
y = MatMul h v
output y
case shaped
input x [1,2]
external shape:int64 [2] data 0
copy = Abs shape
y = Reshape x copy
output y
END
    refuses "No such file" onnx2spat m/model.onnx
    onnx2spat --no-data m/model.onnx >without 2>errors
    grep -q "m/data is missing" errors
    floats 10: 1 2 3 4 5 6 7 8 9 10 | tail -c 40 >m/data
    onnx2spat --no-data m/model.onnx | cmp - without
    refuses "shape decides the program, so even --no-data needs shaped/data" onnx2spat --no-data shaped/model.onnx
}

@test "a divisor folds into the product before it, and a chain of negations costs nothing" {
    graph <<<$'input x [1,3]\nconst w [3,2]\nconst d [] 3\np = MatMul x w\ny = Div p d\noutput y'
    [[ $(kinds) == conv ]]
    graph <<<$'input x [4]\nconst zero [] 0\nn = IsNaN x\ny = Where n zero x\noutput y'
    holds '[nodes[].steps[].op] == ["equal", "select"]'
}

@test "random inputs of a boolean are truth values" {
    graph <<<$'input x:bool [64]\nf = Cast x to=1\nr = Round f\noutput r'
    onnx2spat m/model.onnx | spatrun --seed 1 -o results
    pimcmp -t 0 results/output_0.npy results/input_0.npy
}

@test "--no-data leaves out only the data" {
    model=$ROOT/pipelines/digits/model.onnx
    onnx2spat --no-data "$model" >bare
    diff <(onnx2spat "$model" | pimcat | grep -v '"is": *"data"') <(pimcat bare)
    refuses "has no weights" spatrun --seed 1 -o results bare
}

@test "the manual lists every operator" {
    onnx2spat --operators >table
    grep -qP '^Conv\tany\tkernel_shape' table
    while read -r operator _; do
        grep -qw "${operator##*.}" "$ROOT/man/onnx2spat.1" || { echo "$operator" && false; }
    done <table
}

@test "padding, BatchNormalization and a bias fold into a conv, and Relu follows the pool" {
    graph <<'END'
input x [1,2,8,8]
const pads:int64 [8] 0 0 1 2 0 0 1 2
const w [4,2,3,3]
const p [4] 1 2 3 4
const b [4,1,1]
padded = Pad x pads
layer: c = Conv padded w
n = BatchNormalization c p p p p
a = Add b n
r = Relu a
y = MaxPool r kernel_shape=[2,2] strides=[2,2]
output y
END
    [[ $(kinds) == "conv reduce reduce map" ]]
    holds 'nodes[0] | .name == "layer" and .operator == "Conv" and .conv.rows.pad == 1 and .conv.columns.pad == 2'
    holds '[tensors[nodes[].result].shape] == [[1, 8, 10, 4], [1, 4, 10, 4], [1, 4, 5, 4], [1, 4, 5, 4]]'
    holds 'tensors | map(select(.kind == "constant")) | length == 2'
}

@test "Flatten before Gemm moves no activations" {
    graph <<<$'input x [1,1,4,4]\nconst w [3,1,3,3]\nconst g [12,2]\nc = Conv x w\nf = Flatten c\ny = Gemm f g\noutput y'
    [[ $(kinds) == "conv conv" ]]
}

@test "channels stay innermost through scaling, concatenation and resizing, in few pieces" {
    graph <<'END'
input x [1,3,4,5]
const mean [3,1,1]
const w [4,3,1,1]
const v [2,7,1,1]
const scales [4] 1 1 2 3
centred = Sub x mean
c = Conv centred w
joined = Concat c centred axis=1
larger = Resize joined _ scales
y = Conv larger v
output y
END
    holds 'nodes | map(select(.kind == "conv").inputs[0].strides[3]) == [1, 1]'
    holds 'nodes | map(select(.kind == "copy").pieces | map(.strides[-1])) == [[1, 1], [1]]'
}

@test "a conv before a pixel shuffle yields each pixel's channels together" {
    graph <<<$'input x [1,1,4,4]\nconst w [12,1,1,1]\nc = Conv x w\ny = DepthToSpace c blocksize=2 mode=CRD\noutput y'
    holds 'nodes[1].pieces[0] | .sizes[-1] == 3 and .strides[-1] == 1'
}

@test "the steps of an LSTM name the same weights" {
    graph <<<$'input x [6,1,3]\nconst w [1,8,3]\nconst r [1,8,2]\ny = LSTM x w r hidden_size=2\noutput y'
    holds 'nodes | map(select(.kind == "conv").inputs[1]) | length == 6 and (unique | length) == 2'
}

@test "equal constants are stored once, and unneeded ones not at all" {
    graph <<<$'input x [2]\nconst a [2] 1 2\nconst b [2] 1 2\nconst c [9]\ns = Add x a\ny = Mul s b\noutput y'
    holds 'tensors | map(select(.kind == "constant")) | length == 1'
}

@test "a long chain of copies is cut, and a long chain of nodes needs no deep stack" {
    awk 'BEGIN {
        print "case m\ninput v0 [2]"
        for (i = 1; i <= 20000; i++) print "v" i, "=", i <= 100 ? "Concat v0 v" (i - 1) " axis=0" : "Identity v" (i - 1)
        print "output v20000"
    }' | onnx_cases
    (ulimit -s 512 && onnx2spat m/model.onnx) | pimcat | jq -s . >graph.json
    holds 'nodes | map(.kind[:1]) | join("") | split("m") | map(length) | add == 100 and max <= 32'
}

@test "a weight file that cannot be written stops the compilation" {
    graph <<<$'input x [1,128]\nconst w [128,32]\ny = MatMul x w\noutput y'
    onnx2spat m/model.onnx | spatmerge --core-count 1 | spat2pim | pimbuf | pimcoalesce >program
    # The weights are the only file over 8 KiB.
    refuses "File too large" bash -c 'ulimit -f 8 && pimemit -o out program'
    [[ ! -e out ]]
}
