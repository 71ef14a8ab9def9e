#!/usr/bin/env bats
# Joining, liveness and addresses.

load ../helpers/common
load ../helpers/stages

# A chain of four values of 16 elements, each dead once the next is made.
chain() {
    pim pim1 >chain.pim1 <<END
$(printf '{"is":"buffer","core":0,"size":%d}\n' 16 16 16 16)
{"is":"kernel","op":"ld","length":16} {"is":"kernel","op":"vrelu","length":16} {"is":"kernel","op":"st","length":16}
{"is":"call","kernel":0,"on":[0,0]} {"is":"call","kernel":1,"on":[1,0]} {"is":"call","kernel":1,"on":[2,1]}
{"is":"call","kernel":1,"on":[3,2]} {"is":"call","kernel":2,"on":[1,3]}
END
}

addresses() { query 'map(select(.is == "buffer") | .address // 0)'; }

@test "buffers whose lives do not meet share addresses, unless that is turned off" {
    chain
    [[ $(pimcoalesce chain.pim1 | addresses) == '[0,16,0,16]' ]]
    [[ $(pimcoalesce --no-sharing chain.pim1 | addresses) == '[0,16,32,48]' ]]
    [[ $(edited '(.bits | values) = 32' chain.pim1 | pimcoalesce | addresses) == '[0,64,0,64]' ]]
}

@test "an address is not reused while the reorder buffer may hold its reader, if memory allows" {
    chain
    edited '(.rob_size | values) = 4' chain.pim1 >overlapped.pim1
    [[ $(pimcoalesce overlapped.pim1 | addresses) == '[0,16,32,48]' ]]
    [[ $(edited 'if .is == "chip_local_memory" then .memory_size = 32 else . end' overlapped.pim1 | pimcoalesce | addresses) == '[0,16,0,16]' ]]
}

@test "adjacent loads, sends and stores are joined" {
    pim pim1 >halves.pim1 <<END
{"is":"buffer","core":0,"size":16} {"is":"buffer","core":1,"size":16}
{"is":"kernel","op":"ld","length":8} {"is":"kernel","op":"send","length":8} {"is":"kernel","op":"st","length":8}
{"is":"call","kernel":0,"on":[0,0]} {"is":"call","kernel":0,"on":[0,0],"at":[8,8]}
{"is":"call","kernel":1,"on":[1,0]} {"is":"call","kernel":1,"on":[1,0],"at":[8,8]}
{"is":"call","kernel":2,"on":[1,1],"at":[0,8]} {"is":"call","kernel":2,"on":[1,1],"at":[8,0]}
END
    [[ $(pimcoalesce halves.pim1 | calls | cut -d' ' -f1,2 | xargs) == 'ld 16 send 16 st 8 st 8' ]]
}

@test "a program that does not fit names the core, the need and the largest buffers" {
    chain
    edited 'if .is == "chip_local_memory" then .memory_size = 24 else . end' chain.pim1 >tight.pim1
    refuses "core 0 needs 32 bytes of local memory and has 24; its largest buffers then are 16 bytes for 'only'" pimcoalesce tight.pim1
    edited 'if .is == "chip_global_memory" then .memory_size = 24 else . end' chain.pim1 >tight.pim1
    refuses 'needs 32 bytes of global memory and the chip has 24' pimcoalesce tight.pim1
}

@test "the next stage refuses addresses that collide" {
    chain
    pimcoalesce chain.pim1 | edited 'if .is == "buffer" and .id == 1 then .address = 8 else . end' >bad.pim2
    refuses 'buffer 1 overlaps a buffer that is still in use' pimemit bad.pim2
    pimcoalesce chain.pim1 | edited 'if .is == "global" then .address = 0 else . end' >bad.pim2
    refuses 'global 1 is misaligned, or does not lie after' pimemit bad.pim2
}
