# pimsim's latency, energy and reports. The expected figures are worked out from pimtiming(7).
load ../helpers/common
load ../helpers/programs

# takes NS [OPTION]...
takes() {
    equal "$(reported .latency_ns --timing-only "${@:2}")" "$1"
}

MVMUL='sldi rd=1 imm=4096; mvmul rd=1 mbiw=8'

@test "single instructions" {
    program "$MVMUL" # starts at 6; read 16, convert 32 + 8 * 642, write 2, retire 1
    takes 5193
    program 'ld size=1024' # starts at 4; request 15, global read 64, write 16
    takes 100
    program 'st size=1024' # read 16, 128 flits of 15, global write 64, and the edge misses a wake-up
    takes 2006
    program 'vvadd len=128' # two reads of 2, 8 steps of 4, write 2
    takes 43
    program 'vsoftmax len=128'
    takes 113
    program 'lmv len=1024'
    takes 37
    program 'lldi len=64; nop'
    takes 8
}

@test "the mapper's sums equal the simulator's times on random chips" {
    costs
}

@test "whoever comes first to a rendezvous waits" {
    # The receiver starts at 292. Then the grant takes 4, the read 8, 64 flits 256 and the write 8.
    program 'send core=1 size=512' 'vrelu len=1024; recv core=0 size=512'
    equal "$(reported '[.cores[] | [.finish_ns, .time_ns.waiting]]')" '[[307,287],[571,0]]'
    program 'vrelu len=1024; send core=1 size=512' 'recv core=0 size=512'
    equal "$(reported '[.cores[] | [.finish_ns, .time_ns.waiting]]')" '[[311,0],[575,291]]'
}

@test "global memory has one port" {
    program 'ld size=4096' 'ld size=4096' 'ld size=4096'
    equal "$(reported '[.cores[].finish_ns, .global_port_busy_ns, .limited_by]')" '[340,596,852,768,"global_memory"]'
}

@test "wait counts signals" {
    program 'wait wait_value=2' 'sync core=0' 'vrelu len=1024; sync core=0' # the second arrives at 294 + 8
    takes 304
}

@test "a larger reorder buffer overlaps groups, unless they conflict" {
    local second='sldi rd=2 imm=8192; mvmul mbiw=8'
    program "$MVMUL; $second rd=2 group=1"
    takes 10383
    takes 5209 --set rob_size=8
    program "$MVMUL; $second rd=2 group=0"
    takes 10380 --set rob_size=8
    program "$MVMUL; $second rd=2 rs1=1 group=1"
    takes 10382 --set rob_size=8
}

@test "hazards follow true ranges, or pimsim-nn's" {
    program "$MVMUL; lldi rd=1 len=64000; sldi rd=2 imm=99000; lldi rd=2 len=256000" # write after write, which pimsim-nn misses
    (($(reported .latency_ns --set rob_size=4) > 9000))
    (($(reported .latency_ns --set rob_size=4 --as-pimsim-nn) < 7000))
    program "$MVMUL; sldi rd=2 imm=4224; vrelu rd=2 rs1=2 len=16000" # neighbours, which it takes to overlap
    (($(reported .latency_ns --set rob_size=4) < 5600))
    (($(reported .latency_ns --set rob_size=4 --as-pimsim-nn) > 9000))
}

@test "a partly used pass counts, except as in pimsim-nn" {
    program "$MVMUL"
    takes $((57 + 3 * 642)) --set dac_resolution=3
    takes $((57 + 2 * 642)) --set dac_resolution=3 --as-pimsim-nn
}

@test "energy by component" {
    chip '.chip_config.core_config |= . + {vector_alu_dynamic_energy: 3, inst_fetch_dynamic_power: 2} |
        .chip_config.core_config.local_memory_config.write_dynamic_energy = 5 |
        .chip_config.global_memory_config.read_dynamic_energy = 7 |
        .chip_config.core_config.matrix_config += {xbar_read_power: 1, dac_dynamic_power: 1, adc_dynamic_power: 1}'
    program "ld size=32; vrelu len=32; $MVMUL"
    equal "$(reported '.components_pj + {static: (.components_pj.static / .latency_ns)}')" \
        '{"crossbar":240,"dac":1024,"adc":10240,"vector":6,"local_memory":20,"global_memory":14,"network":172.5,"control":10,"static":2}'
    equal "$(reported '.energy_pj == (.components_pj | add)')" true
}

@test "rounds run back to back, and a window counts them" {
    program 'vvadd len=128; vvadd len=128; vvadd len=128'
    takes $((2 + 121 * 10)) --rounds 10
    equal "$(reported '[.rounds, .latency_ns]' --timing-only --set sim_mode=0 --set sim_time=0.1)" '[827,100000]'
    equal "$(reported .rounds --set sim_mode=0)" 1
}

@test "the latency of a sample and the interval between samples are given separately" {
    # Two stages of about equal length, so a sample takes twice as long as the interval.
    program 'vrelu len=1024; send core=1 size=8' 'recv core=0 size=8; vrelu len=1024'
    equal "$(reported '[.latency_ns, .sample_latency_ns, .interval_ns]')" '[600,600,null]'
    equal "$(reported '[.latency_ns, .sample_latency_ns, .interval_ns]' --rounds 101)" '[31000,600,304]'
    pimsim --rounds 101 prog >report
    grep -x 'latency     600 ns for one sample' report
    grep -x 'interval    304 ns between samples' report
    grep -x 'whole run   31 us for 101 rounds' report
    local window=(--timing-only --set sim_mode=0)
    equal "$(reported '[.sample_latency_ns, .interval_ns]' "${window[@]}" --set sim_time=0.0014)" '[600,304]'
    equal "$(reported '[.sample_latency_ns, .interval_ns]' "${window[@]}" --set sim_time=1)" '[600,304]'
    equal "$(reported '[.sample_latency_ns, .interval_ns]' "${window[@]}" --set sim_time=0.0001)" '[null,null]'
}

@test "a program that runs only in a loop has no latency of one sample" {
    program 'vrelu len=16; send core=1 size=8' 'recv core=0 size=8; recv core=0 size=8'
    equal "$(reported '[.rounds > 10, .sample_latency_ns]' --timing-only --set sim_mode=0 --set sim_time=0.01)" '[true,null]'
}

@test "skipping a steady state changes nothing" {
    onnx2spat "$ROOT/pipelines/digits/model.onnx" | spatmerge | spat2pim | pimbuf | pimcoalesce | pimemit -o prog
    local rounded='walk(if type == "number" then . * 100 + 0.123 | round else . end)'
    for options in '--rounds 37' '--rounds 50 --set rob_size=5' '--rounds 41 --set core_config.period=1.3' \
        '--set sim_mode=0 --set sim_time=0.2' '--set sim_mode=0 --set sim_time=0.11 --set rob_size=3'; do
        # shellcheck disable=SC2086 # several options; a trace needs every round
        equal "$(reported "$rounded" --timing-only $options)" "$(reported "$rounded" --timing-only $options --trace /dev/null)"
    done
    equal "$(reported .rounds --rounds 2000000000)" 2000000000
}

@test "looking up the costs of a serial core changes nothing" {
    local work='vvadd len=128; lmv len=64; lldi len=64; setbw ibiw=8 obiw=16; vvmul len=128; vvadd len=128'
    program "$work; vsoftmax len=3; send core=1 size=64; $MVMUL; $work" "vrelu len=0; recv core=0 size=64; $work; ld size=8"
    local figures='[.latency_ns, .rounds, (.energy_pj * 1000 | round), (.cores[] | .finish_ns, .time_ns)]' options looked_up
    for options in '--rounds 3' '--set sim_mode=0 --set sim_time=0.0'{02,0523,11}; do
        # shellcheck disable=SC2086 # several options
        looked_up=$(reported "$figures" --timing-only $options)
        [[ $looked_up ]]
        # shellcheck disable=SC2086 # a trace takes every instruction through the pipeline
        equal "$looked_up" "$(reported "$figures" --timing-only $options --trace /dev/null)"
    done
    # Only the first round has an instruction with no width, and the steady state is still found.
    program nop
    assemble <<<'vrelu len=8; setbw ibiw=8 obiw=8; ld size=8' >prog/core_0.json
    timeout 20 pimsim --timing-only --rounds 2000000000 prog
}

@test "a deadlock names its cycle, in either pass" {
    floats 4: 1 2 3 4 >x.npy
    program 'recv core=1 size=1' 'send core=2 size=8' 'send core=1 size=4'
    for option in --timing-only --input=x.npy; do
        refuses 'deadlock, with 3 of 3 cores blocked; these wait in a cycle' pimsim $option prog
        equal "$(tail -n +2 refused.err)" '  core 1, instruction 1, sends 8 bytes to core 2
  core 2, instruction 1, sends 4 bytes to core 1'
    done
    program 'recv core=1 size=1' 'lldi len=1'
    refuses 'core 1 has ended' pimsim prog
    program 'wait wait_value=3 event_register=2'
    refuses 'waits for 3 signals on event register 2' pimsim --timing-only --set sim_mode=0 prog
    program 'send core=1 size=2' 'recv core=0 size=3'
    refuses "a message's sizes differ" pimsim prog
    refuses "a message's sizes differ" pimsim -i x.npy prog
    pimsim --as-pimsim-nn prog
}

@test "a deadlock of some cores is found in a window too" {
    program 'vrelu len=1' 'send core=2 size=8' 'send core=1 size=4'
    refuses 'these wait in a cycle' pimsim --timing-only --set sim_mode=0 --set sim_time=0.01 prog
}

@test "a changed chip that cannot hold the program is refused" {
    program "$MVMUL; sldi rd=2 imm=5000; vrelu rd=2 len=100" nop
    local pass
    floats 4: 1 2 3 4 >x.npy
    for pass in --timing-only --input=x.npy; do
        refuses 'needs 2 cores' pimsim $pass --set core_cnt=1 prog
        refuses 'needs 2 crossbars' pimsim $pass --set xbar_array_count=1 prog
        refuses 'holds 1 x 128' pimsim $pass --set xbar_size.0=1 prog
        refuses 'holds 128 x 2' pimsim $pass --set xbar_size.1=16 --set cell_precision=1 prog
        refuses 'needs 64 bytes of global memory' pimsim $pass --set global_memory_config.memory_size=63 prog
        refuses 'needs 5100 bytes of local memory' pimsim $pass --set local_memory_config.memory_size=5099 prog
        grep -F 'core 0, instruction 4 (vrelu' refused.err
        pimsim $pass --set local_memory_config.memory_size=5100 prog >/dev/null
    done
    chip '.chip_config.core_config.local_memory_config.memory_size = 4096'
    refuses 'needs 5100 bytes of local memory' pimsim --chip chip.json prog
    refuses 'needs 5100 bytes of local memory' pimconvert --chip chip.json -o moved prog
}

@test "an address that comes from data does not count against the chip" {
    program 'sld rd=7 offset_value=8; saddi rd=8 rs1=7 imm=-6; lmv rs1=8 len=1; sldi rd=8 imm=99; lmv rs1=8 len=1'
    pimsim --set local_memory_config.memory_size=100 prog >/dev/null
    refuses 'needs 100 bytes' pimsim --set local_memory_config.memory_size=99 prog
}

@test "a program of pimsim-nn's is timed on its own chip, and refused on a smaller one" {
    program "$MVMUL; sldi rd=2 imm=2000000; ld rd=2 rs1=1 size=64"
    configure '{core_cnt, array_group_map}'
    pimsim prog 2>notice | grep ^latency
    grep 'needs 2000064 bytes of local memory' notice
    refuses 'needs 2000064 bytes of local memory' pimsim --set local_memory_config.memory_size=65536 prog
    refuses 'needs 4160 bytes of global memory' pimsim --set global_memory_config.memory_size=4096 prog
    refuses 'was made for crossbars of 128 x 128 8-bit cells' pimsim --set cell_precision=4 prog
    pimsim --set cell_precision=4 --set xbar_size.1=256 prog >/dev/null
    chip '.chip_config.core_config.matrix_config.xbar_size = [64, 128]'
    refuses 'hold less' pimsim --chip chip.json prog
    rm prog/chip.json
    pimsim --chip chip.json prog >/dev/null
}

@test "a run too long for the clock is refused" {
    program 'vrelu len=1000000'
    refuses 'lasts longer than the limit' pimsim --set vector_latency_cycle=1000000 --rounds 2000 prog
}

layered() {
    program "vrelu len=128; $MVMUL; send core=1 size=64" 'recv core=0 size=64'
    configure '.layers = [{name: "small", operator: "Relu"}, {name: "a \"big\"\u001b one", operator: "Conv"}] |
        .spans = {core0: "-1:1 0:1 1:3", core1: "-1:1 1:1"}'
}

@test "the report ranks layers, and accounts for all of each core's time" {
    layered
    pimsim prog >report
    grep 'values .*not computed' report
    grep 'limited by .*core 0.*matrix' report
    grep -A2 'slowest layers' report | grep -F 'a "big"? one (Conv)'
    equal "$(reported '[.cores[] | .finish_ns - (.time_ns | add)]')" '[0,0]'
    equal "$(reported '[.layers[] | .time_ns.vector, .time_ns.matrix, .instructions]')" '[38,0,1,0,5189,4]'
}

@test "the timeline has a process for each core, slices and flows" {
    layered
    pimsim --trace trace.json prog >/dev/null
    equal "$(jq -c '[.traceEvents[] | select(.ph == "M").args.name]' trace.json)" '["core 0","core 1"]'
    equal "$(jq -c '[.traceEvents[] | select(.ph == "X" and .pid == 1).name[:5]]' trace.json)" '["small","a \"bi"]'
    jq -e '[.traceEvents[] | select(.cat == "transfer")] | sort_by(.ts) | map(.ph) == ["s", "f"] and .[0].id == .[1].id' trace.json
    pimsim --trace - --trace-instructions prog |
        jq -e '[.traceEvents[] | select(.args.index).name] | sort == ["mvmul", "recv", "send", "vrelu"]'
}

@test "a message's arrow runs forwards even if the send overtakes an older instruction" {
    program "$MVMUL; sldi rd=2 imm=9000; send rd=2 rs1=2 core=1 size=64" 'recv core=0 size=64'
    pimsim --set rob_size=4 --trace - prog >trace.json
    jq -e '[.traceEvents[] | select(.cat == "transfer")] | sort_by(.ts) | map(.ph) == ["s", "f"]' trace.json
    # A viewer draws an arrow only if both its ends lie in slices.
    jq -e '.traceEvents as $all | all($all[] | select(.cat == "transfer");
        . as $end_ | any($all[]; .ph == "X" and .pid == $end_.pid and .ts <= $end_.ts and $end_.ts < .ts + .dur))' trace.json
}

@test "a trace that cannot be finished leaves the earlier one" {
    echo earlier >trace.json
    program 'recv core=0 size=1'
    refuses deadlock pimsim --trace trace.json prog
    equal "$(cat trace.json) $(find . -name '.partial*')" 'earlier '
    program nop
    refuses 'No space left' pimsim --trace /dev/full prog
}
