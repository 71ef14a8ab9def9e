# Chip files and network files.
load ../helpers/common
load ../helpers/programs

# refuses_chip JQ PATTERN
refuses_chip() {
    chip "$1"
    refuses "$2" pimsim --chip chip.json prog
}

@test "a misspelt or misplaced key gets a suggestion" {
    program nop
    refuses_chip '.chip_config.core_config.robsize = 4' 'did you mean chip_config.core_config.rob_size?'
    refuses_chip '.chip_config.adc_count = 4' 'did you mean chip_config.core_config.matrix_config.adc_count?'
    refuses_chip '.sim_confg = {}' 'did you mean sim_config?'
    refuses_chip '.remarks = 1' 'unknown key remarks'
    run ! grep 'did you mean' refused.err
    refuses 'did you mean chip_config.core_cnt?' pimsim --set core_count=4 prog
    refuses 'could be chip_config.core_config.period or' pimsim --set period=2 prog
}

@test "all unknown keys of a file are named at once" {
    program nop
    refuses_chip '.remarks = 1 | .chip_config.core_config.robsize = 4 | .chip_config.network_config.colour = 1' 'has 3 unknown keys'
    grep 'unknown key remarks' refused.err
    grep 'robsize; did you mean chip_config.core_config.rob_size?' refused.err
    grep 'unknown key chip_config.network_config.colour' refused.err
}

@test "a changed chip loses its description, unless it is given a new one" {
    described() { spatmerge --print-chip "$@" | jq -r .description; }
    [[ $(described) == *'64 cores'* ]]
    equal "$(described --set core_cnt=4)" null
    equal "$(described --core-count 4)" null
    equal "$(described --crossbar-size 32)" null
    equal "$(described --set description=mine --set core_cnt=4 --crossbar-size 32)" mine
}

@test "a network file that --set replaces need not exist" {
    chip '.chip_config.network_config.net_config_file_path = "absent.json"'
    program 'sync core=1' nop
    refuses absent.json spatmerge --chip chip.json --print-chip
    spatmerge --chip chip.json --set hop_latency=2 --print-chip | jq -e '.chip_config.network_config | .hop_latency == 2 and .net_config_file_path == null'
    equal "$(reported '.cores[0].link_busy_ns' --chip chip.json --set rob_size=2 --set hop_latency=2)" 2
    equal "$(reported '.cores[0].link_busy_ns' --set hop_latency=2)" 2
    jq -n '{"0": {"1": 10}} | {latency: ., energy: .}' >links.json
    equal "$(reported '.cores[0].link_busy_ns' --set net_config_file_path=links.json)" 10
}

@test "impossible values are refused" {
    program nop
    refuses_chip '.chip_config.core_config.rob_size = 0' 'rob_size is 0, but must be a whole number from 1'
    refuses_chip '.chip_config.core_config.period = 0' 'period is 0'
    refuses_chip '.chip_config.core_cnt = 2.5' 'core_cnt is 2.5'
    refuses_chip '.chip_config.core_cnt = "4"' 'must be a number'
    refuses_chip '.chip_config.core_config.matrix_config.xbar_size = [128]' 'xbar_size.1 must be a number'
    refuses_chip '.chip_config.core_config.matrix_config.xbar_size = [1, 2, 3]' 'must have 2 items'
    refuses_chip '.chip_config.global_memory_switch_id = -3' 'keys differ'
    refuses_chip '[.]' 'must be a JSON object'
    : >empty.json
    refuses 'not valid JSON' pimsim --chip empty.json prog
    refuses 'neither a file nor a built-in chip (0.1-default, ' pimsim --chip absent prog
}

@test "a byte-order mark, CRLF and 16.0 are read" {
    program 'vrelu len=64'
    { printf '\xef\xbb\xbf' && sed 's/: 16\b/: 16.0/; s/$/\r/' chip.json; } >'saved on Windows.json'
    equal "$(reported .latency_ns --chip 'saved on Windows.json')" "$(reported .latency_ns)"
}

@test "a program must fit the chip" {
    program nop nop
    refuses 'needs 2 cores, but the chip' pimsim --set core_cnt=1 prog
    refuses 'core 0 needs 2 crossbars' pimsim --set xbar_array_count=1 prog
    refuses 'has 2 x 3 weights on 1 crossbars' pimsim --set xbar_size=128x2 prog
    refuses 'needs 64 bytes of global memory' pimsim --set global_memory_config.memory_size=32 prog
}

@test "links come from the network file, whose gaps cost its mean" {
    mkdir hardware
    chip '.chip_config.network_config = {bus_width: 8, net_config_file_path: "links.json"}'
    mv chip.json hardware
    jq -n '{"0": {"1": 10, "-10": 7}, "1": {"0": 30}} | {latency: ., energy: .}' >hardware/links.json
    program 'sync core=1' 'sync core=0' 'sync core=0' 'st size=8'
    equal "$(reported '[.cores[] | .link_busy_ns]' --chip hardware/chip.json)" '[10,30,20,7]'
    equal "$(reported '[.cores[] | .link_busy_ns]')" '[4,4,8,15]'

    pimconvert --chip hardware/chip.json -o copy prog
    equal "$(jq -c '.latency."2"' copy/network.json)" '{"-10":7,"0":20,"1":20,"2":0,"3":20}'
    equal "$(pimsim --json --set hop_latency=2 copy | jq -c '[.cores[] | .link_busy_ns]')" '[2,2,4,8]'

    echo '{"latency": {"0": {"1": -1}}}' >hardware/links.json
    refuses 'the latency from 0 to 1 must be a number from 0' pimsim --chip hardware/chip.json prog
    echo '{"latency": {"0": {"1": 1}}}' >hardware/links.json
    refuses 'has no energy table' pimsim --chip hardware/chip.json prog
}

@test "every component of the default chip costs energy" {
    program 'ld size=4; mvmul mbiw=8; vrelu len=3'
    reported '.components_pj | all(. > 0)' --chip default | grep true
}

@test "adc_step_energy and adc_cycles_per_bit set the ADC at any resolution" {
    program 'ld size=4; mvmul mbiw=8; vrelu len=3'
    pimconvert --chip 0.1-default -o copy prog
    for bits in 6 8; do
        pimsim --json --set adc_resolution=$bits --set shift_adder_dynamic_power=0 --set output_buffer_dynamic_power=0 copy
    done | jq -se '(.[1].components_pj.adc / .[0].components_pj.adc - 4 | fabs) < 1e-9 and .[1].latency_ns - .[0].latency_ns == 8 * 16 * 2'
    jq '.chip_config.core_config.matrix_config.adc_latency_cycle = 3' copy/chip.json >copy/edited.json
    refuses 'adc_latency_cycle is 3, but adc_cycles_per_bit makes it 8' pimsim --chip copy/edited.json prog
}

@test "the built-in chips have their published sizes" {
    program nop
    pimsim --chip isaac prog | grep '168 cores, each with 96 crossbars of 128 x 128 2-bit cells'
    pimsim --chip puma prog | grep '138 cores, each with 128 crossbars of 128 x 128 2-bit cells'
}
