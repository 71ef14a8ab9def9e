# shellcheck shell=bash
# each_seed COMMAND: runs COMMAND NAME in a scratch folder, where `out` holds a small program.
# shellcheck source=../helpers/programs.bash
source "$ROOT/tests/helpers/programs.bash"

each_seed() {
    local scratch number=0 code
    scratch=$(mktemp -d)
    for code in 'mvmul rd=1 mbiw=8 relu=1; vvadd rs1=1 len=3; vtanh len=2 variant=exp; vvdmul len=4; vsoftmax len=3' \
        'sldi rd=3 imm=-1; vmv rd=1 rs1=2 rs2=3 len=3; vavg rs2=4 len=2; vrsu rs2=3 len=4; vvsll len=2 offset_select=2 offset_value=1' \
        'sld rd=3 offset_value=8; smul rd=3 rs1=3 rs2=3; lldi rd=3 len=9 imm=2; lmv rd=1 len=4; mvmul group=1 mbiw=8' \
        'sld rd=3 table_rows=4; smuli rd=3 rs1=3 imm=2; saddi rd=4 rs1=3 imm=2; ld rd=1 rs1=4 size=2; lmv rd=4 rs1=1 len=2' \
        'mvwr mbiw=8 rows=1; mvwr mbiw=8 first_row=1 rows=1; mvmul rd=1 mbiw=8; mvwr mbiw=8 group=1 rows=2; mvmul rd=1 mbiw=8 group=1'; do
        (
            corpus=$PWD
            cd "$scratch" || exit
            chip '.chip_config.core_config.matrix_config += {row_write_latency: 100, cell_write_energy: 1}'
            program "ld size=4; sldi rd=1 imm=16; sldi rd=2 imm=3; $code; send core=1 size=4; wait wait_value=1" \
                'recv size=4; sldi rd=4 imm=4; st rd=4 size=4; sync'
            configure '.layers = [{name: "a", operator: "Conv"}] | .spans.core0 = "-1:1 0:6"'
            ((number != 4)) || configure '.groups.core0 |= [(.[0] + {ring: 1, computed: true}), (.[1] + {ring: 1, address: 4})]'
            ((number != 3)) || configure '.states = [{name: "s", shape: [2, 4], offset: 1, sizes: [2, 2], strides: [1, 4], core: 0, address: 4}]'
            pimconvert --json -o out prog
            "$1" "$corpus/$number"
        )
        number=$((number + 1))
    done
    rm -r "$scratch"
}
