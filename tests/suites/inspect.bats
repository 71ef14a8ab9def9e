# pimdis, pimstat and pimplot.
load ../helpers/common
load ../helpers/toolbox

stat() { pimstat --tsv "$@"; }
item() { stat "${@:2}" | awk -F'\t' -v item="$1" '$1 == item { print $2 }'; }
records() { pimcat "$2" | jq -s "map(select(.is == \"$1\")) | length"; }

# One core, with buffers of 8, 8 and 4 bytes of which the first is dead before the third is written.
small_pim() {
    pimcc --stop-after pim0 --set rob_size=1 --core-count 1 "$MODEL" | pimcat | jq -c 'select(.is | test("^(pimutils|target|chip)"))'
    cat <<'END'
{"is":"type","id":0,"kind":"signed","bits":8}
{"is":"layer","id":0,"name":"first"}
{"is":"layer","id":1,"name":"second"}
{"is":"global","id":0,"kind":"input","size":8,"name":"x","layout":{"offset":0,"sizes":[8],"strides":[1]}}
{"is":"global","id":1,"kind":"output","size":4,"name":"y","layout":{"offset":0,"sizes":[4],"strides":[1]}}
{"is":"buffer","id":0,"core":0,"size":8}
{"is":"buffer","id":1,"core":0,"size":8}
{"is":"buffer","id":2,"core":0,"size":4}
{"is":"kernel","id":0,"op":"ld","length":8}
{"is":"kernel","id":1,"op":"vrelu","length":8}
{"is":"kernel","id":2,"op":"vvadd","length":2,"loops":[2],"to":[2],"from":[4],"with":[4]}
{"is":"kernel","id":3,"op":"st","length":4}
{"is":"call","kernel":0,"layer":0,"on":[0,0]}
{"is":"call","kernel":1,"layer":0,"on":[1,0]}
{"is":"call","kernel":2,"layer":1,"on":[2,1,1],"at":[0,0,2]}
{"is":"call","kernel":3,"layer":1,"on":[1,2]}
{"is":"end"}
END
}

@test "pimdis shows nodes with their views and layers" {
    onnx2spat "$MODEL" | pimdis >listing
    grep -Fx 'input t0 1x1x8x8  # image' listing
    grep -E '^conv t[0-9]+ 1x8x8x16 = .*t1\[3x3x1x16 by 3,1,[0-9]+,9\].* window=3x3 stride=1,1 .*# conv1 \(Conv\)$' listing
    grep -E '^map t[0-9]+ 1x8x8x16 = t[0-9]+; [$]1 = relu [$]0  # relu1' listing
}

@test "pimdis shows calls with their loops" {
    small_pim | pimcat --pack | pimdis | grep '^core' >listing
    diff - listing <<'END'
core 0: ld b0[0], g0[0] len=8  # first
core 0: vrelu b1[0], b0[0] len=8  # first
core 0: for i<2: vvadd b2[0+2i], b1[0+4i], b1[2+4i] len=2  # second
core 0: st g1[0], b2[0] len=4  # second
END
}

@test "pimdis gives every item one line" {
    compile_example
    [[ $(pimdis model.sched | grep -c '^task ') == "$(records task model.sched)" ]]
    [[ $(pimdis model.sched | grep -c '^turn ') == "$(records turn model.sched)" ]]
    [[ $(pimdis model.pim2 | grep -c '^core ') == "$(records call model.pim2)" ]]
    [[ $(pimdis out | grep -c '^core [0-9]* @') == "$(pimsim --timing-only --json out | jq .instructions)" ]]
    diff <(pimdis out | grep ' @') <(pimemit model.pim2 | pimdis | grep ' @')
}

@test "the layers of a graph have the weights and multiply-adds of their shapes" {
    onnx2spat "$MODEL" >model.spat
    stat model.spat | grep -E '^(conv|dense)' | cut -f1,5,6 >found
    printf '%s\t%d\t%d\n' conv1 $((9 * 16)) $((64 * 9 * 16)) conv2 $((9 * 16 * 32)) $((64 * 9 * 16 * 32)) dense 5120 5120 |
        diff - found
    stat edges model.spat | grep -Fx $'conv1\trelu1\t1x8x8x16\t1024'
}

@test "a program's tables add up to the simulator's report" {
    compile_example
    pimsim --timing-only --json out >report.json
    for table in layers cores crossbars; do
        [[ $(stat "$table" out | column crossbars | total) == "$(jq .crossbars report.json)" ]]
    done
    [[ $(stat mix out | column count | total) == "$(jq .instructions report.json)" ]]
    [[ $(stat cores out | column instructions | total) == "$(jq .instructions report.json)" ]]
    [[ $(stat crossbars out | column mvmuls | total) == "$(pimdis out | grep -c ' mvmul ')" ]]
    [[ $(stat links out | column messages | total) == "$(pimdis out | grep -cE ': (send|ld|st) ')" ]]
    near "$(item latency_us summary out)" "$(jq '.latency_ns / 1000' report.json)" 0.001
    near "$(item energy_uj summary out)" "$(jq '.energy_pj / 1e6' report.json)" 0.001
    near "$(stat layers out | column work_pct | total)" 100 0.02
}

@test "Pim IR has the tables of the program that it becomes, and nearly its time" {
    compile_example --crossbar-size 32 --set rob_size=1
    diff <(stat crossbars model.pim2 | cut -f1,3- | sort) <(stat crossbars out | cut -f1,3- | sort)
    diff <(stat links model.pim2) <(stat links out)
    diff <(stat layers model.sched) <(stat layers model.pim0)
    near "$(item latency_us summary model.pim2)" "$(item latency_us summary out)" 0.15
}

@test "the memory report counts sharing" {
    small_pim | pimcat --pack >small.pim0
    small_pim | sed 's/"pim0"/"pim1"/' | pimcat --pack | pimcoalesce >small.pim2
    figures() { for name in {logical,physical,saved,peak_live}_bytes slots reuses; do item "$name" memory "$1"; done | xargs; }
    [[ $(figures small.pim0) == '20 20 0 16 3 0' && $(figures small.pim2) == '20 16 4 16 2 1' ]]
    stat buffers small.pim2 | grep -Fx $'2\t0\t0\t0\t4\t2\t3\t2\tvvadd\tsecond'
    pimstat memory small.pim2 | grep -A2 'Most shared' | tail -1 | grep -E '^ *0 +0 +0 +8 +2 +12  first$'
    [[ $(pimstat memory small.pim2 | grep -c '^# ') == 2 && $(pimstat --full memory small.pim2 | grep -c '^# ') == 4 ]]
}

@test "tables sort, stop and align" {
    compile_example
    [[ $(stat --sort macs --top 2 model.spat | column layer | xargs) == 'conv2 conv1' ]]
    stat --sort layer model.spat | column layer | sort -c
    [[ $(pimstat cores out | awk '{ print length }' | sort -u | wc -l) == 1 ]]
    misused "no column 'speed', only layer," pimstat --sort speed out
    misused "no table 'nothing'" pimstat nothing out
}

@test "the wrong stage is named, with the one that would do" {
    compile_example
    refuses "needs that of spatmerge or a later" pimstat cores model.spat
    refuses "needs that of pimcoalesce or an earlier" pimplot memory out
    refuses "needs that of spatmerge or an earlier" pimplot graph -o graph.dot model.pim0
    [[ ! -e graph.dot && ! $(find . -name '.partial*') ]]
    refuses 'run onnx2spat first' pimdis "$MODEL"
}

@test "every picture of every stage is well formed" {
    compile_example
    for subject in model.{sched,pim0,pim1,pim2} out; do
        for picture in floorplan timeline; do
            pimplot "$picture" "$subject" >picture.svg
            xmllint --noout picture.svg
            grep -q '>conv2<' picture.svg
            run ! grep -qiwE 'nan|inf' picture.svg
        done
    done
    pimplot memory model.pim0 | xmllint --noout -
    pimplot memory --core 1 model.pim2 | xmllint --format - | grep 'Core 1,'
    refuses 'has no core 999' pimplot memory --core 999 model.pim2
    pimplot graph model.sched | dot -Tplain >layout
    [[ $(grep -c '^edge' layout) == "$(stat edges model.sched | column from | wc -l)" ]]
}

@test "the floor plan shows each layer on its cores" {
    compile_example
    pimplot floorplan out | sed -n 's/.*<title>core \([0-9]*\): \([0-9]*\) crossbars of \(.*\)<\/title>.*/\1 \3 \2/p' | sort -u >drawn
    stat crossbars out | awk -F'\t' 'NR > 1 { held[$1 " " $8] += $5 } END { for (key in held) print key, held[key] }' | sort | diff - drawn
}

@test "--layer picks layers out, and --from and --to zoom" {
    compile_example
    pimplot timeline --layer 'conv*' out >picked.svg
    [[ $(grep -cE '>(conv1|conv2|dense)<' picked.svg) == 2 ]]
    [[ $(pimplot graph --layer conv2 model.spat | grep -c label=) == 3 ]]
    refuses "no layer matches 'fc'" pimplot timeline --layer fc out
    pimplot timeline --from 1000 --to 2000 out >late.svg
    run ! grep -q ' opacity=' late.svg
    refuses 'would start at' pimplot timeline --from 1e9 out
}

@test "names stay plain text in every format" {
    onnx2spat "$MODEL" | pimcat |
        jq -c 'if .name == "conv2" then .name = "<b>&amp;\"\\N\t\n\u001b[1m层" else . end' | pimcat --pack |
        pimcc --keep . -o out
    plain='<b>&amp;"\\N\t\n\x1b[1m层'
    for subject in model.pim2 out; do
        pimdis "$subject" | grep -cF -- "# $plain"
        stat "$subject" | column layer | grep -Fx -- "$plain"
        pimplot timeline "$subject" | xmllint --xpath 'string(/)' - | grep -Fx -- "$plain"
    done
    pimplot graph model.sched | dot -Tsvg | xmllint --nonet --xpath 'string(/)' - | grep -Fx -- "$plain"
    # A wide character takes two columns.
    [[ $(pimstat out | sed 's/层/../' | awk '{ print length }' | sort -u | wc -l) == 1 ]]
}

@test "a chart has a point for each row with numbers, filled on the front" {
    printf '%s\t%s\t%s\t%s\r\n' $'\xef\xbb\xbfkind' a b pareto '<x>' 1 10 1 '<x>' 2 20 0 y 3 '' 0 y 4 5 1 >table.tsv
    pimplot chart -x a -y b --by kind --log-y table.tsv >chart.svg
    xmllint --noout chart.svg
    [[ $(grep -c 'class="point"' chart.svg) == 3 && $(grep -c 'class="point".*fill-opacity="1"' chart.svg) == 2 ]]
    misused "no column 'latency_us'" pimplot chart table.tsv
    refuses "row 1: kind is '<x>', which is no number" pimplot chart -x a -y kind table.tsv
    refuses 'no row has numbers' pimplot chart -x a -y b <(head -1 table.tsv)
    refuses 'line 1 is not text' pimplot chart /dev/zero
    echo ragged >>table.tsv
    refuses 'line 6 has 1 fields' pimplot chart -x a -y b table.tsv
}
