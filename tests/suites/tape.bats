# When pimsim computes ideal values by a tape. The other suites compare those values with the machine's.
load ../helpers/common
load ../helpers/stages
load ../helpers/programs
load ../helpers/toolbox

# runs_on WAY PROGRAM INPUT...: for one round and for many.
runs_on() {
    equal "$(evaluator "$2" 1 "${@:3}")" "$1"
    equal "$(evaluator "$2" 8 "${@:3}")" "$1"
}

@test "the example runs on a tape, unless it has a delay or writes crossbars" {
    pimcc --core-count 8 -o plain "$MODEL"
    runs_on tape plain "$DIGITS/images.npy"
    pimcc --core-count 8 --goal throughput -o overlapped "$MODEL"
    jq -e '.delay > 0' overlapped/config.json
    runs_on machine overlapped "$DIGITS/images.npy"
    pimcc --core-count 1 --crossbar-size 16 --crossbar-count 4 --crossbars-only -o phased "$MODEL"
    holds "$(pimdis phased | grep -c mvwr) > 0"
    runs_on machine phased "$DIGITS/images.npy"
}

@test "a program that reads what it has not written, or has a fault, gets no tape" {
    floats 4: 1 -2 4 0.5 >x.npy
    program 'ld size=4; sldi rd=4 imm=4; st rd=4 size=4'
    runs_on tape prog x.npy
    program 'ld size=4; sldi rd=1 imm=16; sldi rd=4 imm=4; st rd=4 rs1=1 size=4'
    runs_on machine prog x.npy
    program 'ld size=4; sldi rd=1 imm=-16; vrelu rd=1 len=4; sldi rd=4 imm=4; st rd=4 size=4'
    refuses 'lie outside' evaluator prog 1 x.npy
}

@test "a program with indices or a state runs on the machine" {
    printf '%s\n' 'input i:int64 [2]' 'const table [8,4]' 'y = Gather table i' 'output y' | model lookup
    spatmerge lookup.spat | after_merge -o lookup.out
    floats 2: 1 5 >i.npy
    runs_on machine lookup.out i.npy
    printf '%s\n' 'input x [4]' 'input sum [4]' 'next = Add x sum' 'y = Relu next' 'output y' 'output next' | model total
    floats 4: 1 -2 4 0.5 >x.npy
    pimcc -o stateless total/model.onnx
    runs_on tape stateless x.npy x.npy
    pimcc --state sum=next -o stateful total/model.onnx
    runs_on machine stateful x.npy
}

@test "the threads are no more than their tapes leave memory for" {
    [[ ! ${SANITIZED:-} ]] || skip 'the sanitizers need more address space'
    printf '%s\n' 'input x [1,1,128,128]' 'const w [256,1,1,1]' 'const v [1,256,1,1]' 'c = Conv x w' 'r = Relu c' \
        'y = Conv r v' 'output y' | model wide
    pimcc --core-count 2 --crossbars-only --set local_memory_config.memory_size=16384 -o out wide/model.onnx
    spatrun --seed 1 --samples 32 -o expected wide.spat
    runs_on tape out expected/input_0.npy
    # Neither the threads' stacks nor their heaps may take the room.
    (ulimit -s 512 -v 200000 && MALLOC_ARENA_MAX=1 pimsim --threads 32 -i expected/input_0.npy -o actual out)
    pimcmp --absolute 1e-4 actual expected
}

# shuffles SEED PARTNER: code that fills 12,000 bytes, overwrites random ranges of them, trades some with the
# other core, and sums what it has into local 0 to 3. Ranges of all sizes cut and join the tape's segments.
shuffles() {
    awk -v seed="$1" -v partner="$2" '
        function below(limit) { return (seed = (seed * 75 + 74) % 65537) % limit }
        BEGIN {
            print "ld size=4"
            for (filled = 4; filled < 12000; filled *= 2)
                printf "sldi rd=1 imm=%d; vvadd rd=1 len=%d; vrelu rd=1 rs1=1 len=%d\n", filled, filled, filled / 2
            for (i = 0; i < 300; i++) {
                size = 1 + below(below(4) ? 150 : 6000)
                for (r = 1; r <= 3; r++)
                    printf "sldi rd=%d imm=%d; ", r, below(12000 - size)
                kind = below(5)
                if (kind == 0) printf "lmv rd=1 rs1=2 len=%d\n", size
                if (kind == 1) printf "vvsub rd=1 rs1=2 rs2=3 len=%d\n", size
                if (kind == 2) printf "lldi rd=1 imm=%d len=%d\n", below(9), size
                if (kind == 3) printf "sldi rd=3 imm=-3; sldi rd=2 imm=11999; vmv rd=1 rs1=2 rs2=3 len=%d\n", 1 + size / 3
                if (kind == 4) printf "vvmax rd=1 rs1=1 rs2=3 len=%d\n", size
                if (i % 10 == 0)
                    printf "sldi rd=1 imm=%d; %s rd=1 core=%d size=%d\n", below(6000),
                        (i / 10 + partner) % 2 ? "send" : "recv", partner, 1 + 17 * i
            }
            for (i = 0; i < 4; i++)
                printf "sldi rd=1 imm=%d; sldi rd=2 imm=%d; vvdmul rd=1 rs1=2 rs2=2 len=2900\n", i, 3000 * i + 4
        }'
}

@test "a tape gives the machine's values, however the ranges overlap" {
    floats 4: 1 -2 4 0.5 >x.npy
    for seed in 1 2 3 4 5 6; do
        program "$(shuffles "$seed" 1); sldi rd=4 imm=4; st rd=4 size=4" "$(shuffles $((seed + 100)) 0)"
        runs_on tape prog x.npy
        pimsim -i x.npy -o "taped$seed" prog
        pimsim -i x.npy -o dumped --dump 0:0,4 prog
        cmp "taped$seed/output_0.npy" dumped/output_0.npy
    done
    run -1 pimcmp taped1/output_0.npy taped2/output_0.npy
}

@test "a message whose ends differ in size is named by its own place in the program" {
    floats 4: 1 -2 4 0.5 >x.npy
    program 'ld size=4; vrelu len=4; send core=1 size=4' 'lldi len=4; recv core=0 size=2'
    refuses 'instruction 3' pimsim -i x.npy prog
}
