#!/usr/bin/env bats
# Liveness, addresses and spills.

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

# with_memory LOCAL [GLOBAL] <STREAM
with_memory() {
    edited "if .is == \"chip_local_memory\" then .memory_size = $1
        elif .is == \"chip_global_memory\" then .memory_size = ${2:-0} else . end"
}

# Twice over, a value waits while two others are made, and is then added to the last of them.
skips() {
    pim pim1 >skips.pim1 <<END
$(printf '{"is":"buffer","core":0,"size":%d}\n' 16 16 16 16 16)
{"is":"kernel","op":"ld","length":16} {"is":"kernel","op":"vtanh","length":16}
{"is":"kernel","op":"vvadd","length":16} {"is":"kernel","op":"st","length":16}
{"is":"call","kernel":0,"on":[0,0]}
{"is":"call","kernel":1,"on":[1,0]} {"is":"call","kernel":1,"on":[2,1]} {"is":"call","kernel":2,"on":[2,2,0]}
{"is":"call","kernel":1,"on":[3,2]} {"is":"call","kernel":1,"on":[4,3]} {"is":"call","kernel":2,"on":[4,4,2]}
{"is":"call","kernel":3,"on":[1,4]}
END
}

@test "a value that waits is spilled, and a later spill takes its place in global memory" {
    skips
    [[ $(with_memory 48 <skips.pim1 | pimcoalesce | opcodes) == 'ld vtanh vtanh vvadd vtanh vtanh vvadd st' ]]
    with_memory 32 <skips.pim1 | pimcoalesce >spilled.pim2
    [[ $(opcodes spilled.pim2) == 'ld vtanh st vtanh ld vvadd vtanh st vtanh ld vvadd st' ]]
    [[ $(query 'map(select(.kind == "scratch").size)' spilled.pim2) == '[16]' ]]
    printf 'input x [16]\na = Tanh x\nb = Tanh a\nc = Add b x\nd = Tanh c\ne = Tanh d\ny = Add e c\noutput y\n' | model same
    pimemit spilled.pim2 >program
    computes same.spat program 3
}

@test "each buffer takes the bytes of its own type, aligned" {
    pim pim1 >mixed.pim1 <<END
{"is":"type","kind":"float","bits":32}
{"is":"buffer","core":0,"size":17} {"is":"buffer","core":0,"size":16,"type":1} {"is":"buffer","core":0,"size":32}
{"is":"kernel","op":"ld","length":16} {"is":"kernel","op":"vtanh","length":16} {"is":"kernel","op":"st","length":16}
{"is":"call","kernel":0,"on":[0,0]} {"is":"call","kernel":1,"on":[1,0]} {"is":"call","kernel":1,"on":[2,1]}
{"is":"call","kernel":2,"on":[1,2]}
END
    pimcoalesce mixed.pim1 >mixed.pim2
    [[ $(addresses <mixed.pim2) == '[0,20,84]' ]]
    pimemit mixed.pim2 | pimdis | grep 'setbw.* ibiw=8 obiw=32'
}

@test "a memory that is too small is named, with the size that would do" {
    skips
    refuses "one vtanh of 'only' needs 32 bytes of local memory at once, and a core has 24" pimcoalesce <(with_memory 24 <skips.pim1)
    refuses 'needs 48 bytes of global memory, and the chip has 40' pimcoalesce <(with_memory 32 40 <skips.pim1)
    refuses 'a core needs 80 bytes of local memory and has 48' pimcoalesce --no-sharing <(with_memory 48 <skips.pim1)
}

@test "the next stage refuses addresses that collide" {
    chain
    pimcoalesce chain.pim1 | edited 'if .is == "buffer" and .id == 1 then .address = 8 else . end' >bad.pim2
    refuses 'buffer 1 overlaps a buffer that is still in use' pimemit bad.pim2
    pimcoalesce chain.pim1 | edited 'if .is == "global" then .address = 0 else . end' >bad.pim2
    refuses 'global 1 is misaligned, or does not lie after' pimemit bad.pim2
}
