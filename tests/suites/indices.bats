#!/usr/bin/env bats
# Run-time indices on the chip. The operators' values are in onnx2spat.bats, and random graphs in property.bats.

load ../helpers/common
load ../helpers/stages
load ../helpers/programs
load ../helpers/sequences

embedding() {
    model embedding <<END
input token:int64 [1]
const table [3000,16]
const w [16,4]
words: row = Gather table token
y = MatMul row w
output y
END
}

@test "a table stays in global memory, and a look-up loads one row" {
    embedding
    spatmerge embedding.spat | spat2pim | pimdis >listing
    grep -E 'ld b[0-9]+\[0\], g[0-9]+\[0\+16row\], g[0-9]+\[0\] len=16 rows=3000' listing
    run -1 grep -E '^buffer .* size=[0-9]{3}' listing
}

@test "an index out of range names its node and the first sample at fault, with any threads" {
    embedding
    pimcc -o out embedding.spat
    for bad in 3000 -3001; do
        npy tokens.npy 40,1 $(seq 20) "$bad" $(seq 14) 9999 1 2 3 4
        message="sample 20: 'words' (Gather) has the index $bad, but its axis has 3000 positions"
        refuses "$message" spatrun -i tokens.npy -o results embedding.spat
        refuses "$message" pimsim --threads 1 -i tokens.npy -o results out
        refuses "$message" pimsim --threads 3 -i tokens.npy -o results out
        refuses "$message" pimsim --device rram -i tokens.npy -o results out
    done
    [[ ! -e results ]]
}

@test "calibration names a sample at fault by its number in the file" {
    embedding
    pimcc -o out embedding.spat
    mapfile -t ids < <(seq 2500 3499)
    npy tokens.npy 1000,1 "${ids[@]}"
    npy good.npy 1 5
    refuses "pimsim: sample 500: 'words' (Gather) has the index 3000" pimsim --device rram -i tokens.npy out
    refuses "the calibration inputs: sample 500: 'words'" pimsim --device rram --calibrate tokens.npy -i good.npy out
}

@test "calibration takes no token for an outlier by its number" {
    embedding
    pimcc -o out embedding.spat
    npy tokens.npy 41,1 $(seq 0 39) 2999
    equal "$(pimsim --device quantized -i tokens.npy out 2>&1 >report)" ''
}

@test "each axis of a point is checked, though their sum is in range" {
    model points <<END
input x [3,4]
input i:int64 [2,2]
pick: y = GatherND x i
output y
END
    npy x.npy 3,4 $(seq 12)
    npy i.npy 2,2 0 5 1 1
    refuses "'pick' (GatherND) has the index 5, but its axis has 4" pimsim -i x.npy -i i.npy <(pimcc points.spat)
}

@test "indices are exact at any width, on a device" {
    model exact <<END
input i:int64 [2]
input x [1,1500]
const ids:int64 [4] 5 70001 1234567 16777215
const seven:int64 [] 7
q = Div i seven
id = Gather ids q
best = ArgMax x axis=1
output id
output best
END
    npy i.npy 2 20 27
    mapfile -t scores < <(seq 0 1499 | awk '{ print 9 * ($1 == 1301) }')
    npy x.npy 1,1500 "${scores[@]}"
    for widths in '--bits 8' '--sum-bits 8' '--bits 2 --sum-bits 8' '--bits 16 --sum-bits 16' '--goal throughput'; do
        # shellcheck disable=SC2086
        pimcc $widths exact.spat | pimsim --device quantized -i i.npy -i x.npy -o results >/dev/null
        equal "$(numbers results/output_0.npy) $(numbers results/output_1.npy)" '1234567 16777215 1301'
    done
}

@test "token ids that arrive as floats are exact too" {
    model keras <<END
input token [1]
const table [3000,2]
id = Cast token to=6
y = Gather table id
output y
END
    npy token.npy 1 2999
    spatrun -i token.npy -o expected keras.spat
    pimcc keras.spat | pimsim --device quantized -i token.npy -o actual >/dev/null
    pimcmp actual expected
}

@test "a computed table that is longer than a core's memory goes through global memory" {
    model long <<END
input x [6,900]
input i:int64 [6,2]
input u [6,2]
r = Relu x
y = GatherElements r i axis=1
z = ScatterElements r i u axis=1
output y
output z
END
    pimcc --set local_memory_config.memory_size=2048 -o out long.spat
    computes long.spat out 6
}

@test "a look-up needs no extension" {
    embedding
    pimcc --base-isa -o out embedding.spat
    computes embedding.spat out 3
}

@test "no index affects time or energy, and an sld takes as long as a load" {
    embedding
    pimcc -o out embedding.spat
    npy low.npy 1 0
    npy high.npy 1 2999
    figures() { pimsim --json "$@" out | jq -c '[.latency_ns, .energy_pj]'; }
    equal "$(figures -i low.npy)" "$(figures -i high.npy)"
    equal "$(figures -i low.npy)" "$(figures)"
    program 'sld rd=3 offset_value=8 table_rows=8; ld size=1'
    loaded=$(reported .latency_ns)
    program 'ld size=1'
    holds "$loaded > 1.7 * $(reported .latency_ns)"
}

@test "each sample of a batch gets its own row, with any threads" {
    embedding
    pimcc -o out embedding.spat
    computes embedding.spat out 37
    pimsim --threads 1 -i expected/input_0.npy -o one out >/dev/null
    pimsim --threads 3 -i expected/input_0.npy -o three out >/dev/null
    cmp one/output_0.npy three/output_0.npy
    equal "$(pimsim --json -i expected/input_0.npy out | jq .lanes)" 16
}

@test "a hand-written program may use an index in any way" {
    npy x.npy 6,4 0 1 2 3 1 5 6 7 2 9 8 7 3 4 5 6 1 2 3 4 0 7 7 7
    program 'sld rd=3 table_rows=4; ld rs1=3 size=1; sldi rd=4 imm=4; st rd=4 size=1'
    pimsim -i x.npy -o results prog >/dev/null
    equal "$(numbers results/output_0.npy | cut -d' ' -f1,5,9,13,17,21)" '0 5 8 6 2 0'
    program 'sld rd=3 table_rows=4; sadd rd=5 rs1=3 rs2=3; ssub rd=3 rs1=5 rs2=3; ld rs1=3 size=1; sldi rd=4 imm=4; st rd=4 size=1'
    pimsim -i x.npy -o again prog >/dev/null
    cmp results/output_0.npy again/output_0.npy
}

@test "programs with indices keep their values as JSON" {
    embedding
    pimcc embedding.spat | pimconvert --json -o out
    rm -f out/*.pim
    computes embedding.spat out 3
}

@test "damaged indexed kernels are refused" {
    embedding
    spatmerge embedding.spat | spat2pim >pim0
    refuses 'reaches outside' pimbuf <(edited 'if .is == "kernel" and .rows then .rows += 1 else . end' pim0)
    refuses 'cannot be indexed' pimbuf <(edited 'if .is == "kernel" and .rows then .indexed = 0 else . end' pim0)
    refuses 'has no such axis' spatmerge <(edited 'if .kind == "gather" then .axis = 2 else . end' embedding.spat)
}

@test "an angle that is made from a position is exact, by a Mul or by a MatMul" {
    npy position.npy 4,1,1 1025 2051 3333 4999
    for operator in Mul MatMul; do
        model "rotary$operator" <<END
input position:int64 [1,1]
const frequencies [1,4] 1 0.31 0.1 0.031
p = Cast position to=1
half = $operator p frequencies
angle = Concat half half axis=1
y = Cos angle
output y
END
        spatrun -i position.npy -o expected "rotary$operator.spat"
        pimcc "rotary$operator.spat" | pimsim --device quantized -i position.npy -o actual >/dev/null
        pimcmp actual expected
    done
}

@test "a remainder of an integer past 2^24 is no index" {
    model hash <<END
input i:int64 [1]
const factor:int64 [] 5003
const rows:int64 [] 4999
const table [4999,2]
product = Mul i factor
row = Mod product rows
words: y = Gather table row
output y
END
    pimcc -o out hash.spat
    npy small.npy 1 3353
    npy large.npy 1 3355
    pimsim -i small.npy out >/dev/null
    refuses "'words' (Gather) has the index NaN, as a Mod gives" pimsim -i large.npy out
    refuses "'words' (Gather) has the index NaN, as a Mod gives" spatrun -i large.npy -o results hash.spat
}

@test "a one-hot that feeds a crossbar states no width" {
    model hot <<END
input i:int64 [1]
const depth:int64 [] 8
const values [2] 0 1
const w [8,4]
hot = OneHot i depth values
y = MatMul hot w
output y
END
    equal "$(spatmerge --bits 16 hot.spat 2>&1 >sched)" ''
}

@test "a slice from a run-time start is refused with the remedies" {
    refuses '--fix makes an input a constant, and a Gather' model window <<END
input x [9]
input start:int64 [1]
const three:int64 [1] 3
stop = Add start three
y = Slice x start stop
output y
END
}

@test "an axis that is too long to rank is refused" {
    printf '%s\n' 'case long' 'input x [2147483647]' 'y = ArgMax x' 'output y' | onnx_cases
    refuses 'ranks 2147483647 elements' onnx2spat long/model.onnx
}
