# What pimsim computes in ideal arithmetic.
load ../helpers/common
load ../helpers/programs

# Core 0 loads x to local 0, and ends by storing local 16 as y. r1 is 16 and r2 is 32.
LOAD='ld size=4; sldi rd=1 imm=16; sldi rd=2 imm=32; lldi rd=1 len=4'
STORE='sldi rd=4 imm=4; st rd=4 rs1=1 size=4'

# gives 'Y...' [OPTION]...: prog turns x.npy into those values. A dump keeps pimsim from using a tape.
gives() {
    [[ -e x.npy ]] || floats 4: 1 -2 4 0.5 >x.npy
    # shellcheck disable=SC2086 # one argument for each number
    floats $1 >expected.npy
    pimsim -i x.npy -o dumped --dump 0:0,4 "${@:2}" prog >report 2>/dev/null
    pimcmp dumped/output_0.npy expected.npy
    pimsim -i x.npy -o out "${@:2}" prog >report
    pimcmp out/output_0.npy expected.npy
}

# computes CODE 'Y...'
computes() {
    program "$LOAD; $1; $STORE"
    gives "4: $2"
}

@test "element-wise instructions of two sources" {
    local threes='lldi rd=2 imm=3 len=4'
    computes "$threes; vvadd rd=1 rs2=2 len=4" '4 1 7 3.5'
    computes "$threes; vvsub rd=1 rs2=2 len=4" '-2 -5 1 -2.5'
    computes "$threes; vvmul rd=1 rs2=2 len=4" '3 -6 12 1.5'
    computes "$threes; vvmax rd=1 rs2=2 len=4" '3 3 4 3'
    computes "$threes; vvsll rd=1 rs2=2 len=4" '8 -16 32 4'
    computes "$threes; vvsra rd=1 rs2=2 len=4" '0.125 -0.25 0.5 0.0625'
}

@test "activations, bounds and every variant of vtanh" {
    computes 'vrelu rd=1 len=4' '1 0 4 0.5'
    computes 'vsigm rd=1 len=4' '0.731059 0.119203 0.982014 0.622459'
    computes 'vsoftmax rd=1 len=4' '0.045993 0.002290 0.923819 0.027897'
    computes 'sldi rd=3 imm=2; vrsu rd=1 rs2=3 len=4' '1 -2 2 0.5'
    computes 'sldi rd=3 imm=-1; vrsl rd=1 rs2=3 len=4' '1 -1 4 0.5'
    computes 'vtanh rd=1 len=4' '0.761594 -0.964028 0.999329 0.462117'
    computes 'vtanh rd=1 len=4 variant=exp' '2.718282 0.135335 54.59815 1.648721'
    computes 'vtanh rd=1 len=4 variant=reciprocal' '1 -0.5 0.25 2'
    computes 'vtanh rd=1 len=4 variant=erf' '0.842701 -0.995322 1 0.5205'
    computes 'vtanh rd=1 len=4 variant=round' '1 -2 4 0'
    computes 'vvmul len=4; vtanh rd=1 len=4 variant=sqrt' '1 2 4 0.5'
    computes 'vvmul len=4; vtanh rd=1 len=4 variant=log' '0 1.386294 2.772589 -1.386294'
    computes 'vvsub rd=1 rs1=1 len=4; vtanh rd=1 rs1=1 len=4 variant=floor' '-1 2 -4 -1'
    computes 'vtanh rd=1 len=4 variant=sin' '0.841471 -0.909297 -0.756802 0.479426'
    computes 'vtanh rd=1 len=4 variant=cos' '0.540302 -0.416147 -0.653644 0.877583'
    computes 'vrelu len=4; vtanh rd=1 len=4 variant=log1p' '0.693147 0 1.609438 0.405465'
    computes 'vtanh rd=1 len=4 table=round' '1 -2 4 0' # as programs of format 1 spell it
}

@test "the variants of vvmul and vvmax" {
    local fours='lldi rd=2 imm=4 len=4' positive='lldi rd=2 len=4; vvmax rd=2 rs2=2 len=4 variant=greater'
    computes "$fours; vvmul rd=1 rs2=2 len=4 variant=divide" '0.25 -0.5 1 0.125'
    computes "$fours; vvmax rd=1 rs2=2 len=4 variant=equal" '0 0 1 0'
    computes "$fours; vvmax rd=1 rs1=2 len=4 variant=greater" '1 1 0 1'
    computes "$positive; vtanh len=4 variant=log; vvmul rd=1 rs2=2 len=4 variant=select" '0 0 1.386294 -0.693147'
}

@test "reductions and gathers, with strides of any sign" {
    computes 'vvdmul rd=1 len=4' '21.25 0 0 0'
    computes 'sldi rd=3 imm=2; vavg rd=1 rs2=3 len=2' '2.5 0 0 0'
    computes 'sldi rd=3 imm=2; vavg rd=1 rs2=3 len=2 offset_value=1' '-0.75 0 0 0'
    computes 'sldi rd=3 imm=3; vmv rd=1 rs2=3 len=2' '1 0.5 0 0'
    computes 'vmv rd=1 len=4' '1 1 1 1'
    computes 'sldi rd=3 imm=-1; sldi rd=5 imm=3; vmv rd=1 rs1=5 rs2=3 len=4' '0.5 4 -2 1'
}

@test "mvmul multiplies a row by the matrix, and may clamp" {
    computes 'mvmul rd=1 mbiw=8' '-7 -8 9 0'
    computes 'mvmul rd=1 mbiw=8 relu=1 group=1' '0 0 9 0'
}

@test "sources are read before an overlapping result is written" {
    computes 'mvmul mbiw=8; lmv rd=1 len=4' '-7 -8 9 0.5'
    computes 'sldi rd=3 imm=1; vvadd rd=3 len=3; lmv rd=1 len=4' '1 2 -4 8'
}

@test "an operand may be made of parts of several results" {
    local parts='lldi rd=2 imm=7 len=4; sldi rd=3 imm=33; vvadd rd=3 len=2'
    computes "$parts; lmv rd=1 rs1=2 len=4" '7 2 -4 7'
    computes "$parts; vvmul rd=1 rs1=2 len=4" '7 -4 -16 3.5'
    computes "$parts; sldi rd=5 imm=2; vmv rd=1 rs1=2 rs2=5 len=2" '7 -4 0 0'
}

@test "scalar instructions make addresses" {
    local copy='lmv rd=1 rs1=7 len=1'
    computes "sldi rd=5 imm=5; sldi rd=6 imm=-3; nop; sadd rd=7 rs1=5 rs2=6; $copy" '4 0 0 0'
    computes "sldi rd=5 imm=5; sldi rd=6 imm=4; ssub rd=7 rs1=5 rs2=6; $copy" '-2 0 0 0'
    computes "sldi rd=5 imm=-1; sldi rd=6 imm=-3; smul rd=7 rs1=5 rs2=6; $copy" '0.5 0 0 0'
    computes "saddi rd=7 rs1=7 imm=1; smuli rd=7 rs1=7 imm=2; $copy" '4 0 0 0'
    computes "sld rd=7 offset_value=8; saddi rd=7 rs1=7 imm=-6; $copy" '-2 0 0 0'
}

@test "offsets apply to the operands that are selected" {
    computes 'vvadd rd=1 len=2 offset_select=1 offset_value=2' '0 0 2 -4'
    computes 'vvsub rd=1 len=2 offset_select=2 offset_value=2' '3 2.5 0 0'
    computes 'vvsub rd=1 len=2 offset_select=4 offset_value=2' '-3 -2.5 0 0'
    computes 'ld rd=1 size=2 offset_select=2 offset_value=8' '7.9 -2 0 0'
    computes 'lldi rd=1 imm=5 len=1 offset_value=3' '0 0 0 5'
}

@test "wider elements take more bytes" {
    BITS=16 program 'ld size=8; sldi rd=1 imm=2; vvadd rs1=1 rs2=1 len=3; sldi rd=4 imm=8; st rd=4 size=8'
    gives '4: -4 8 1 0.5'
    BITS=16 program 'ld size=3'
    refuses 'split an element' pimsim -i x.npy prog
}

@test "cores pass data by message, and through global memory in signalled order" {
    program "sldi rd=1 imm=16; recv rd=1 core=1 size=4; $STORE" 'ld size=4; vrelu len=4; send core=0 size=4'
    gives '4: 1 0 4 0.5'
    program "wait wait_value=2; sldi rd=6 imm=20; ld rd=1 rs1=6 size=4; $STORE" \
        'ld size=2; sldi rd=2 imm=22; st rd=2 size=2; sync core=0' \
        'sldi rd=2 imm=2; ld rs1=2 size=2; sldi rd=2 imm=20; st rd=2 size=2; sync core=0'
    gives '4: 4 0.5 1 -2'
}

@test "each round gets its sample, for any batch, thread count and instruction set" {
    program "$LOAD; mvmul rd=1 mbiw=8; vvdmul rd=1 len=4 ; vvadd rd=1 rs1=1 len=4; $STORE"
    for count in 1 3 16 21 34; do
        # shellcheck disable=SC2046 # one argument for each number
        floats "${count}x4:" $(seq $((4 * count))) >x.npy
        expected=$(seq 1 4 $((4 * count)) |
            awk '{ a = $1; print a * a + (a + 1)^2 + (a + 2)^2 + (a + 3)^2 + a, 8 * a + 6, -8 * a - 4, a + 3 }')
        PIMSIM_KERNELS=$([[ $(uname -m) == x86_64 ]] && echo baseline || true) gives "${count}x4: $expected"
        gives "${count}x4: $expected" --threads 1
        mv out one
        gives "${count}x4: $expected" --threads 3
        cmp one/output_0.npy out/output_0.npy
        rm -r one
        equal "$(reported .rounds -i x.npy)" "$count"
    done
    refuses '--rounds is 2, but the input has 34 samples' pimsim -i x.npy --rounds 2 prog
}

@test "memory and registers carry over from round to round" {
    floats 6x4: {1..24} >x.npy
    program "ld size=4; sldi rd=1 imm=16; vvadd rd=1 rs1=1 len=4; $STORE"
    gives '6x4: 1 2 3 4 6 8 10 12 15 18 21 24 28 32 36 40 45 50 55 60 66 72 78 84' 2>notice
    grep 'core 0, instruction 3 .* reads local memory that nothing has written' notice

    program "$LOAD; saddi rd=9 rs1=9 imm=1; vrsu rd=1 rs2=9 len=1; $STORE"
    gives '6x4: 1 0 0 0 2 0 0 0 3 0 0 0 4 0 0 0 5 0 0 0 6 0 0 0'

    program "$LOAD; sldi rd=6 imm=9; ld rd=1 rs1=6 size=1; st rd=6 size=1; $STORE"
    gives '6x4: -2 0 0 0 1 0 0 0 5 0 0 0 9 0 0 0 13 0 0 0 17 0 0 0'
}

@test "strides permute the host's tensors" {
    program "$LOAD; lmv rd=1 len=4; $STORE"
    configure '.inputs[0] += {shape: [2, 2], strides: [1, 2]}'
    floats 2x2: 1 2 3 4 >x.npy
    gives '4: 1 3 2 4'
}

@test "a stray address is reported with its core, instruction and layer" {
    floats 4: 1 2 3 4 >x.npy
    program 'nop' 'sldi rd=1 imm=1048574; lldi rd=1 len=4'
    configure '.layers = [{name: "conv 1", operator: "Conv"}] | .spans.core1 = "-1:1 0:2"'
    refuses 'core 1, instruction 2 (lldi rd=1 rs1=0 imm=0 len=4) of layer conv 1: bytes 1048574 to 1048577 lie outside' \
        pimsim -i x.npy -o out prog
    [[ ! -e out ]]
    program 'ld size=65'
    refuses 'outside the 64 bytes of global memory' pimsim -i x.npy prog
    program 'ld size=4; sldi rd=1 imm=-2147483648; vmv rs2=1 len=2147483647'
    refuses 'lie outside' pimsim -i x.npy prog
}

@test "a program that changes width is timed, but has no values" {
    floats 4: 1 2 3 4 >x.npy
    program 'ld size=4; setbw ibiw=8 obiw=16; vtanh len=2'
    refuses 'the widths are 8 and 16 bits' pimsim -i x.npy prog
    equal "$(reported .arithmetic --timing-only)" '"none"'
}

@test "dumps and the value trace show memory" {
    program "$LOAD; vrelu rd=1 len=4; $STORE"
    gives '4: 1 0 4 0.5' --dump 7,3 --dump 0:0x1,2 --trace-values 0
    floats 3: 0.5 7.9 -2 >global.npy
    floats 2: -2 4 >local.npy
    pimcmp out/dump_0.npy global.npy
    pimcmp out/dump_1.npy local.npy
    equal "$(grep vrelu report)" $'core 0\tround 0\t5\tvrelu rd=1 rs1=0 rs2=0 len=4\t@16\t1 0 4 0.5'
    refuses 'there is no core 1' pimsim -i x.npy --trace-values 0-1 prog
    refuses 'lie outside' pimsim -i x.npy -o out --dump 60,5 prog
}

@test "the kernels agree with plain loops at every size" {
    kernels
}
