#!/usr/bin/env bats
# Views, work in place and dead code, on IR written by hand.

load ../helpers/common
load ../helpers/stages

# buffered SIZE... <KERNELS AND CALLS: the calls after pimbuf, with buffers of those sizes on core 0.
# Kernels 0 and 1 load and store 16 elements.
buffered() {
    {
        printf '{"is":"buffer","core":0,"size":%d}\n' "$@"
        echo '{"is":"kernel","op":"ld","length":16} {"is":"kernel","op":"st","length":16}'
        cat
    } | pim pim0 | pimbuf | calls
}

@test "element-wise work is done in place, but not over a value that is still needed" {
    result=$(buffered 16 16 16 16 <<END
{"is":"kernel","op":"vrelu","length":16} {"is":"kernel","op":"vvadd","length":16}
{"is":"call","kernel":0,"on":[0,0]}
{"is":"call","kernel":2,"on":[1,0]}
{"is":"call","kernel":2,"on":[2,1]}
{"is":"call","kernel":3,"on":[3,2,0]}
{"is":"call","kernel":1,"on":[1,3]}
END
    )
    diff - <(echo "$result") <<END
core 0: ld b0[0], g0[0] len=16
core 0: vrelu b1[0], b0[0] len=16
core 0: vrelu b1[0], b1[0] len=16
core 0: vvadd b1[0], b1[0], b0[0] len=16
core 0: st g1[0], b1[0] len=16
END
}

@test "nested slices become one view, with both offsets" {
    result=$(buffered 32 24 16 <<END
{"is":"kernel","op":"lmv","length":24} {"is":"kernel","op":"lmv","length":16}
{"is":"call","kernel":0,"on":[0,0]}
{"is":"call","kernel":0,"on":[0,0],"at":[16,0]}
{"is":"call","kernel":2,"on":[1,0],"at":[0,5]}
{"is":"call","kernel":3,"on":[2,1],"at":[0,3]}
{"is":"call","kernel":1,"on":[1,2]}
END
    )
    diff - <(echo "$result") <<END
core 0: ld b0[0], g0[0] len=16
core 0: ld b0[16], g0[0] len=16
core 0: st g1[0], b0[8] len=16
END
}

@test "a value that is only concatenated is made where it belongs" {
    result=$(buffered 16 8 8 16 <<END
{"is":"kernel","op":"vsigm","length":8} {"is":"kernel","op":"lmv","length":8}
{"is":"call","kernel":0,"on":[0,0]}
{"is":"call","kernel":2,"on":[1,0]}
{"is":"call","kernel":2,"on":[2,0],"at":[0,8]}
{"is":"call","kernel":3,"on":[3,1],"at":[8,0]}
{"is":"call","kernel":3,"on":[3,2]}
{"is":"call","kernel":1,"on":[1,3]}
END
    )
    diff - <(echo "$result") <<END
core 0: ld b0[0], g0[0] len=16
core 0: vsigm b1[8], b0[0] len=8
core 0: vsigm b1[0], b0[8] len=8
core 0: st g1[0], b1[0] len=16
END
}

@test "a strided copy folds into a reader whose runs it keeps" {
    {
        echo '{"is":"buffer","core":0,"size":16} {"is":"buffer","core":0,"size":8}'
        echo '{"is":"kernel","op":"ld","length":16} {"is":"kernel","op":"lmv","length":4,"loops":[2],"to":[4],"from":[8]}'
        echo '{"is":"kernel","op":"st","length":4,"loops":[2,2],"to":[8,4],"from":[0,4]}'
        echo '{"is":"call","kernel":0,"on":[0,0]} {"is":"call","kernel":1,"on":[1,0],"at":[0,2]} {"is":"call","kernel":2,"on":[1,1]}'
    } | pim pim0 | pimbuf >folded.pim1
    diff - <(calls folded.pim1) <<END
core 0: ld b0[0], g0[0] len=16
core 0: for i<2, j<2: st g1[0+8i+4j], b0[2+8j] len=4
END
}

@test "a copy stays if one side changes while the other is needed" {
    result=$(buffered 16 16 <<END
{"is":"kernel","op":"lmv","length":16} {"is":"kernel","op":"vvadd","length":16}
{"is":"call","kernel":0,"on":[0,0]}
{"is":"call","kernel":2,"on":[1,0]}
{"is":"call","kernel":3,"on":[1,1,1]}
{"is":"call","kernel":3,"on":[1,1,0]}
{"is":"call","kernel":1,"on":[1,1]}
END
    )
    [[ $result == *'core 0: lmv b1[0], b0[0] len=16'* ]]
}

@test "what nothing reads is dropped" {
    result=$(buffered 16 16 16 <<END
{"is":"kernel","op":"vrelu","length":16}
{"is":"call","kernel":0,"on":[0,0]}
{"is":"call","kernel":2,"on":[1,0]}
{"is":"call","kernel":2,"on":[2,1]}
{"is":"call","kernel":1,"on":[1,0]}
END
    )
    diff - <(echo "$result") <<END
core 0: ld b0[0], g0[0] len=16
core 0: st g1[0], b0[0] len=16
END
}

@test "faulty calls are refused by their number" {
    while IFS='|' read -r call message; do
        pim pim0 >bad.pim0 <<END
{"is":"buffer","core":0,"size":16} {"is":"buffer","core":1,"size":16} {"is":"buffer","core":0,"size":16}
{"is":"kernel","op":"ld","length":16} {"is":"kernel","op":"lmv","length":8} {"is":"kernel","op":"send","length":8}
{"is":"kernel","op":"st","length":8} {"is":"kernel","op":"mvmul","length":8,"columns":8}
{"is":"call","kernel":0,"on":[0,0]} {"is":"call",$call}
END
        refuses "$message" pimbuf bad.pim0
    done <<END
"kernel":1,"on":[2,0],"at":[0,9]|call 1 reaches outside a buffer
"kernel":1,"on":[1,0]|call 1 uses another core's buffer
"kernel":2,"on":[2,0]|or sends to its own core
"kernel":1,"on":[0,2]|call 1 reads a buffer that nothing has written
"kernel":1,"on":[0,0],"at":[1,0]|that it overwrites as it goes
"kernel":3,"on":[0,0]|stores to an input
"kernel":3,"on":[1,0]|global 1 is an output that is not stored whole
"kernel":4,"on":[2,0]|names a group that is missing
"kernel":9,"on":[0]|names a missing kernel
"kernel":1,"on":[2]|wrong number of operands
END
}

@test "a value does not become a part of a buffer of another type" {
    result=$(
        pim pim0 <<END | pimbuf | calls
{"is":"type","kind":"float","bits":16}
{"is":"buffer","core":0,"size":16} {"is":"buffer","core":0,"size":16,"type":1} {"is":"buffer","core":0,"size":16}
{"is":"kernel","op":"ld","length":16} {"is":"kernel","op":"vtanh","length":16} {"is":"kernel","op":"st","length":16}
{"is":"call","kernel":0,"on":[0,0]} {"is":"call","kernel":1,"on":[1,0]} {"is":"call","kernel":1,"on":[2,1]}
{"is":"call","kernel":2,"on":[1,2]}
END
    )
    [[ $result == *$'vtanh b1[0], b0[0] len=16\ncore 0: vtanh b2[0], b1[0]'* ]]
}

@test "data that passes through global memory must be ordered by sync and wait" {
    pim pim0 >posted.pim0 <<END
{"is":"global","kind":"scratch","size":16}
{"is":"buffer","core":0,"size":16} {"is":"buffer","core":1,"size":16}
{"is":"event","core":1,"register":0} {"is":"event","core":0,"register":31}
{"is":"kernel","op":"ld","length":16} {"is":"kernel","op":"st","length":16}
{"is":"kernel","op":"sync","length":1} {"is":"kernel","op":"wait","length":1}
{"is":"call","kernel":0,"on":[0,0]} {"is":"call","kernel":1,"on":[2,0]}
{"is":"call","kernel":2,"on":[],"from":0,"event":0} {"is":"call","kernel":3,"on":[],"event":0}
{"is":"call","kernel":0,"on":[1,2]} {"is":"call","kernel":1,"on":[1,1]}
{"is":"call","kernel":2,"on":[],"from":1,"event":1} {"is":"call","kernel":3,"on":[],"event":1}
END
    [[ $(pimbuf posted.pim0 | opcodes) == 'ld st sync wait ld st sync wait' ]]
    while IFS='|' read -r removed message; do
        edited "select(.is == \"call\" and .on == [] and $removed | not)" posted.pim0 >bad.pim0
        refuses "$message" pimbuf bad.pim0
    done <<END
.event == 0|call 2 loads what core 0 stores in call 1, and has not waited for that
.event == 1|core 0 does not wait for call 4, whose source its next round overwrites
.kernel == 2|call 2 waits for more signals than come before it
.kernel == 3 and .event == 1|event 1 has signals left
END
}
