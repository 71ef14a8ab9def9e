# Sweeps, here and through an sshd on loopback.
load ../helpers/common
load ../helpers/toolbox

export PARALLEL_HOME=$BATS_FILE_TMPDIR
LABELLED=(-i "$DIGITS/images.npy" --labels "$DIGITS/labels.npy" "$MODEL")

teardown() {
    [[ ! ${sshd_pid:-} ]] || kill "$sshd_pid"
}

# Starts an sshd of our own, which ssh_config calls "node". Its logins live in node/.
start_sshd() {
    if [[ ! -x /usr/sbin/sshd ]] || ! command -v rsync; then
        [[ ! ${CI:-} ]] && skip 'needs openssh-server and rsync'
    fi
    ((EUID)) || mkdir -p /run/sshd
    mkdir node
    ssh-keygen -q -N '' -t ed25519 -f host_key
    ssh-keygen -q -N '' -t ed25519 -f user_key
    cat >sshd_config <<END
HostKey $PWD/host_key
AuthorizedKeysFile $PWD/user_key.pub
AuthenticationMethods publickey
StrictModes no
PidFile none
SetEnv HOME=$PWD/node
ForceCommand cd && eval "\$SSH_ORIGINAL_COMMAND"
END
    local port
    until grep -qs 'Server listening' sshd.log; do
        if [[ ! ${sshd_pid:-} ]] || ! kill -0 "$sshd_pid"; then
            ((++attempts <= 10))
            port=$((20000 + RANDOM % 10000))
            /usr/sbin/sshd -D -f sshd_config -E sshd.log -o "ListenAddress 127.0.0.1:$port" 3>&- &
            sshd_pid=$!
        fi
        sleep 0.05
    done
    echo "[127.0.0.1]:$port $(<host_key.pub)" >known_hosts
    printf '%s\n' 'Host node' 'HostName 127.0.0.1' "Port $port" "IdentityFile $PWD/user_key" 'IdentitiesOnly yes' \
        'IdentityAgent none' 'BatchMode yes' "UserKnownHostsFile $PWD/known_hosts" >ssh_config
}

@test "each point has the figures of the same program run by hand" {
    pimsweep -v crossbar-size=32,64 -v adc_resolution=6,8 -v im2col=no,yes --core-count 4 "$MODEL" >table
    cmp table sweep/results.tsv
    [[ $(wc -l <table) == 9 ]]
    pimcc --crossbar-size 64 --set adc_resolution=6 --im2col --core-count 4 -o out "$MODEL"
    pimsim --timing-only --json out >one.json
    pimsim --timing-only --json --rounds 3 out >three.json
    grep -E $'^(model|digits\t64\t6\tyes)' table >point
    near "$(column latency_us <point)" "$(jq '.latency_ns / 1e3' one.json)" 1e-6
    near "$(column energy_uj <point)" "$(jq '.energy_pj / 1e6' one.json)" 1e-6
    near "$(column throughput_per_s <point)" "$(jq -s '2e9 / (.[1].latency_ns - .[0].latency_ns)' one.json three.json)" 1e-6
    near "$(column interval_us <point)" "$(jq -s '(.[1].latency_ns - .[0].latency_ns) / 2e3' one.json three.json)" 1e-6
    for name in area_mm2 macs tops tops_per_w tops_per_mm2 fill_pct; do
        near "$(column "$name" <point)" "$(jq ".$name" three.json)" 1e-6
    done
    [[ $(column crossbars <point) == "$(jq .crossbars one.json)" ]]
    [[ $(grep -c 'class="point"' sweep/pareto.svg) == 8 ]]
    # No point needs the weights.
    [[ $(pimcat --data sweep/work/0.spat | grep -c '"is":"data"') == 0 ]]
}

@test "the front is each model's own, over the chosen figures" {
    cp "$MODEL" other.onnx
    sweep() { pimsweep -v core-count=1,2,8 -v adc_resolution=4,8 "$@" "$MODEL" other.onnx; }
    front() {
        jq -Rrs --argjson a "$1" --argjson b "$2" --argjson sign "$3" 'split("\n")[1:-1] | map(split("\t")
            | {model: .[0], a: (.[$a] | tonumber * $sign), b: (.[$b] | tonumber)}) as $all | $all[] | . as $p
            | if any($all[]; .model == $p.model and .a <= $p.a and .b <= $p.b and . != $p) then 0 else 1 end' table
    }
    sweep >table
    diff <(column pareto <table) <(front 3 5 1)
    sweep --pareto throughput_per_s,cores >table
    diff <(column pareto <table) <(front 4 6 -1)
    [[ $(column pareto <table | sort -u | xargs) == '0 1' ]]
}

@test "a point that does not fit is a row with its reason" {
    pimsweep -v core-count=1,16 --resident --crossbar-count 1 "$MODEL" >table
    column failure <table >reasons
    [[ $(sed -n 1p reasons) == 'spatmerge: '*crossbars* && ! $(sed -n 2p reasons) ]]
    [[ $(column pareto <table | xargs) == '0 1' ]]
    refuses 'every point failed' pimsweep -o none --resident --core-count 1 --crossbar-count 1 "$MODEL"
}

@test "accuracy joins the table, the front and the plots" {
    pimsweep -v device.programming_noise=0,2 -v bits=8,16 --device quantized --trials 2 \
        -i "$DIGITS/images.npy" --labels "$DIGITS/labels.npy" "$MODEL" >table
    column top1_pct <table | xargs | awk '{ exit !($1 > 95 && $2 > 95 && $3 < 80 && $4 < 80) }'
    [[ $(column pareto <table | xargs) == '1 '?' 0 0' ]]
    [[ $(grep -c 'class="point"' sweep/accuracy.svg) == 4 ]]
}

@test "accuracy is the chip's unless the ideal device is named, and the table says which" {
    pimsweep -v adc_resolution=1,8 "${LABELLED[@]}" >table
    column top1_pct <table | xargs | awk '{ exit !($1 < 90 && $2 > 95) }'
    [[ $(column arithmetic <table | xargs) == 'quantized quantized' ]]
    pimsweep -o both --set adc_resolution=1 -v device=ideal,rram "${LABELLED[@]}" >table
    column top1_pct <table | xargs | awk '{ exit !($1 > 99 && $2 < 90) }'
    [[ $(column arithmetic <table | xargs) == 'ideal rram' ]]
}

@test "axes and options that set the same thing clash" {
    while read -ra words; do
        misused 'clashes with' pimsweep "${words[@]}" "${LABELLED[@]}"
    done <<'END'
-v core-count=2,8 --set core_cnt=4
-v core-count=4,8 -v core_cnt=4,2
-v core_cnt=2,8 --core-count 2
-v core-count=2,8 --core-count 4
-v bits=8,16 -v bits=16,32
-v im2col=no,yes --im2col
-v rob_size=1,2 --set core_config.rob_size=4
-v crossbar-size=32,64 --set xbar_size=128x128
-v hop_latency=1,2 -v net_config_file_path=a,b
-v device.read_noise=0,0.1 --device-set read_noise=0.2
-v device=rram,pcm --device quantized
END
    [[ ! -e sweep/rows ]]
}

@test "a file is read once, whatever its name, and a built-in chip comes before a file" {
    spatmerge --print-chip --set xbar_latency=500 >"it's {a} \$chip=.json"
    cp ./it* isaac
    pimsweep -v "chip=it's {a} \$chip=.json,isaac,./isaac" "$MODEL" | column latency_us >latencies
    pimsweep -o piped --chip <(cat isaac) "$MODEL" | column latency_us >>latencies
    xargs <latencies | awk '{ exit !($1 > 0 && $1 != $2 && $1 == $3 && $1 == $4) }'
}

@test "files that the sweep did not write are never replaced or removed" {
    for name in results.tsv pareto.svg rows joblog work/jobs; do
        mkdir -p "$(dirname "in-${name%/*}/$name")"
        echo mine >"in-${name%/*}/$name"
        refuses "is not a sweep's" pimsweep --restart -o "in-${name%/*}" "$MODEL"
        [[ $(find "in-${name%/*}" -type f -exec cat {} +) == mine ]]
    done
    mkdir -m 700 sweep
    pimsweep "$MODEL"
    echo mine | tee sweep/work/notes sweep/accuracy.svg
    pimsweep "$MODEL"
    pimsweep --restart --bits 16 "$MODEL"
    [[ $(cat sweep/work/notes sweep/accuracy.svg | xargs) == 'mine mine' && $(stat -c %a sweep) == 700 ]]
    echo '# my remark' >>sweep/results.tsv
    refuses 'was changed since' pimsweep --restart "$MODEL"
    grep -q 'my remark' sweep/results.tsv
}

@test "a sweep of the first release is set aside and run again" {
    cp -r "$ROOT/tests/data/sweep-0.1.0" sweep
    pimsweep -v core-count=2,8 "$MODEL" >table
    diff -r "$ROOT/tests/data/sweep-0.1.0" sweep/from-0.1.0
    pimsweep -o fresh -v core-count=2,8 "$MODEL" | cmp - table
}

@test "the user's defaults for GNU parallel change nothing" {
    pimsweep -o plain -v core-count=2,8 "$MODEL" >table
    mkdir home
    echo --tag | tee home/config home/.parallelrc
    HOME=$PWD/home PARALLEL_HOME=$PWD/home PARALLEL='--tag --dry-run' timeout 60 \
        pimsweep -v core-count=2,8 "$MODEL" | cmp - table
    refuses 'only 0 of 1 points' timeout 60 pimsweep -o tagged --parallel=--tag "$MODEL"
}

@test "a table that cannot be printed is an error" {
    refuses 'No space left' into_full_disk pimsweep "$MODEL"
}

@test "a killed sweep leaves no point running" {
    stall_stage pimbuf
    bin/pimsweep "$MODEL" 3>&- &
    await test -s stalled
    kill -KILL $!
    await has_ended "$(<stalled)"
}

@test "a point that runs too long is a row, and one that is interrupted is not" {
    stall_stage pimbuf
    refuses 'every point failed' bin/pimsweep -o slow --timeout 0.5 "$MODEL"
    [[ $(column failure <slow/results.tsv) == *'ran out of time' ]]
    rm -f stalled
    (await test -s stalled && kill -TERM "$(<stalled)") 3>&- &
    refuses 'only 0 of 1 points' bin/pimsweep "$MODEL"
    pimsweep "$MODEL"
}

@test "an interrupted sweep resumes without repeating a point" {
    sweep=(pimsweep -v 'crossbar-size=16,32,64,128' -v 'core-count=1,2,3,4' "$MODEL")
    setsid "${sweep[@]}" -j1 >/dev/null 3>&- &
    until [[ -e sweep/joblog && $(wc -l <sweep/joblog) -gt 3 ]]; do kill -0 $! && sleep 0.02; done
    kill -TERM -- -$!
    wait $! || flock sweep true
    [[ ! -e sweep/results.tsv ]]
    head -4 sweep/joblog >early
    printf '16\t1.5' >>sweep/rows # as if cut off in mid-write
    "${sweep[@]}" >resumed 2>errors
    grep 'of 16 points are finished already' errors
    head -4 sweep/joblog | cmp - early
    [[ $(grep -E '^[0-9]+\s.*\.$' sweep/rows | cut -f1 | sort -n | xargs) == "$(seq 16 | xargs)" ]]
    "${sweep[@]}" -o fresh | cmp - resumed
}

@test "a changed sweep is refused until it is restarted" {
    spatmerge --print-chip >'my chip.json'
    pimsweep --chip 'my chip.json' "$MODEL" >before
    spatmerge --print-chip --set xbar_latency=500 >'my chip.json'
    refuses 'holds a different sweep' pimsweep --chip 'my chip.json' "$MODEL"
    cmp before sweep/results.tsv
    pimsweep --restart --chip 'my chip.json' "$MODEL" >after
    run ! cmp -s before after
    mkdir -p mine/work
    refuses "is not a sweep's" pimsweep -o mine "$MODEL"
}

@test "mistakes are found before any point runs" {
    refuses 'adc_resolution' pimsweep -v adc_resolutoin=4,8 "$MODEL"
    refuses 'read_noise' pimsweep -v device.read_nose=0,1 "${LABELLED[@]}"
    misused 'must be one of 8, 16, 32' pimsweep -v sum-bits=8,12 "$MODEL"
    misused 'every point would write the same file' pimsweep --write-plan plan.json "$MODEL"
    refuses 'over the limit' pimsweep -v "rob_size=$(seq -s, 300)" -v "core-count=$(seq -s, 300)" \
        -v "xbar_latency=$(seq -s, 300)" "$MODEL"
    refuses 'missing.onnx' pimsweep missing.onnx
    misused 'must be NAME=A,B' pimsweep -v bits "$MODEL"
    misused 'needs -i and --labels' pimsweep --device rram "$MODEL"
    misused "but not 'top1_pct'" pimsweep --pareto top1_pct "$MODEL"
    [[ ! -e sweep/joblog ]]
}

@test "points run on another machine, which gets their files and keeps none" {
    start_sshd
    pimcc --core-count 4 --full-network -o 'a chip' "$MODEL"
    sweep=(pimsweep -j2 -v 'device.read_noise=0,0.5' --chip 'a chip/chip.json' -i "$DIGITS/images.npy"
        --labels "$DIGITS/labels.npy" "$MODEL")
    "${sweep[@]}" -o here >local.tsv
    "${sweep[@]}" -o there -S "2/ssh -F $PWD/ssh_config node" | cmp - local.tsv
    [[ $(column Host <there/joblog | grep -c node) == 2 ]]
    [[ ! $(ls -A node) ]]
    "${sweep[@]}" -o both -S "1/ssh -F $PWD/ssh_config node,1/:" | cmp - local.tsv
    [[ $(column Host <both/joblog | sort -u | wc -l) == 2 ]]
}

@test "--best names the best design within the limits, and its chip and commands reproduce it" {
    cp "$MODEL" "it's a.onnx"
    pimsweep -v core-count=2,4,8 -v adc_resolution=1,4,8 --crossbar-size 64 --where 'area_mm2<15' \
        --where ' top1_pct >= 95' --best latency_us "${LABELLED[@]:0:4}" "it's a.onnx" >table 2>said
    paste <(column area_mm2 <table) <(column top1_pct <table) <(column latency_us <table) >figures
    diff <(column feasible <table) <(awk '{ print ($1 < 15 && $2 >= 95) }' figures)
    least=$(awk '$1 < 15 && $2 >= 95 { print $3 }' figures | sort -g | head -1)
    [[ $least != "$(cut -f3 figures | sort -g | head -1)" ]]
    [[ $(paste <(column best <table) figures | awk '$1 { print $4 }') == "$least" ]]
    paste <(column feasible <table) <(column pareto <table) | awk '$2 > $1 { exit 1 }'
    grep "best: core-count=. adc_resolution=4, with latency_us $least" said
    sh sweep/best.sh >reports
    grep -F "$(printf 'latency     %.4g us' "$least")" reports
    grep top-1 reports
    near "$(pimcc --chip sweep/best.json "$MODEL" | pimsim --timing-only --json | jq '.latency_ns / 1e3')" "$least" 1e-6
}

@test "the best chip's file stands alone, also if the chip grew or came with a network file" {
    same_figures() {
        pimcc --chip alone/best.json "$MODEL" | pimsim --timing-only --json >report
        near "$(jq .area_mm2 report)" "$(column area_mm2 <table)" 1e-6
        near "$(jq '.energy_pj / 1e6' report)" "$(column energy_uj <table)" 1e-6
    }
    pimsweep -o alone --crossbar-size 8 --crossbar-count 2 --best tops "$MODEL" >table
    [[ $(jq .chip_config.core_cnt alone/best.json) -gt 64 ]]
    same_figures
    pimcc --core-count 4 --full-network -o chip "$MODEL"
    pimsweep --restart -o alone --chip chip/chip.json --best tops "$MODEL" >table
    rm -r chip
    same_figures
}

@test "one design serves every model" {
    printf '%s\n' 'case small' 'input x [1,4]' 'const w [4,1]' 'y = MatMul x w' 'output y [1,1] 0' >small.cases
    onnx_cases <small.cases
    pimsweep -v core-count=1,2,16 --resident --crossbar-count 1 --best area_mm2 small/model.onnx "$MODEL" >table 2>said
    [[ ! $(column failure <table | head -1) && $(column best <table | xargs) == '0 0 1 0 0 1' ]]
    grep 'best: core-count=16.*geometric mean' said
    refuses 'no design runs every model on one chip' pimsweep -o grown --crossbar-size 8 --crossbar-count 2 \
        --best latency_us small/model.onnx "$MODEL"
}

@test "a figure of 0 for one model does not hide the other models' figures" {
    printf '%s\n' 'case small' 'input x [1,4]' 'const w [4,1]' 'y = MatMul x w' 'output y [1,1] 0' | onnx_cases
    pimsweep --core-count 1 --crossbar-size 16 -v crossbar-count=4,256 --crossbars-only --best rewrite_pct \
        small/model.onnx "$MODEL" >table 2>said
    [[ $(column rewrite_pct <table | awk '{ print ($1 > 0) }' | xargs) == '0 0 1 0' ]]
    grep 'best: crossbar-count=256.*arithmetic mean' said
}

@test "a model that fails in every design is named, with its reason" {
    printf '%s\n' 'case small' 'input x [1,4]' 'const w [4,1]' 'y = MatMul x w' 'output y [1,1] 0' | onnx_cases
    cp "$MODEL" large.onnx
    refuses 'no design runs every model; large' pimsweep -v core-count=1,2 --resident --crossbar-count 1 \
        --crossbar-size 16 --best latency_us small/model.onnx large.onnx
    grep -F "fails with core-count=2: $(column failure <sweep/results.tsv | tail -1)" refused.err
}

@test "limits that cannot be read or met are named, and leave no old answer" {
    for limit in area_mm2 'area_mm2=3' 'area_mm2<' 'area_mm2<20mm2' 'area_mm2<nan'; do
        misused 'must be a column' pimsweep --where "$limit" "$MODEL"
    done
    misused "but not 'area'" pimsweep --where 'area<3' "$MODEL"
    misused "but not 'top1_pct'" pimsweep --best top1_pct "$MODEL"
    misused 'needs --best' pimsweep --budget 3 "$MODEL"
    sweep=(pimsweep -v 'core-count=2,8' --best latency_us "$MODEL")
    "${sweep[@]}" --where 'cores<=2' | column best | xargs | grep -x '1 0'
    refuses 'has cores<2; the nearest has 2' "${sweep[@]}" --where 'cores<2'
    [[ ! -e sweep/best.json && ! -e sweep/best.sh && $(wc -l <sweep/rows) == 2 ]]
    refuses 'none meets them all' "${sweep[@]}" --where 'cores<3' --where 'cores>3'
    refuses 'no point ran' "${sweep[@]}" -o none --budget 2 --where 'area_mm2<0.001'
    echo mine >sweep/best.sh
    refuses "is not a sweep's" "${sweep[@]}"
}

@test "points that differ only in their device share a compilation, unless CPUs would idle" {
    sweep=(pimsweep -v 'device=rram,pcm,quantized' -v 'core-count=2,4' "${LABELLED[@]}")
    cp -r "$BUILD/bin" bin
    # shellcheck disable=SC2016 # for the script
    printf '#!/bin/bash\necho >>%q\nexec %q "$@"\n' "$PWD/compiled" "$BUILD/bin/pimbuf" >bin/pimbuf
    "bin/${sweep[0]}" "${sweep[@]:1}" -j1 >shared
    [[ $(wc -l <compiled) == 2 ]]
    "${sweep[@]}" -o apart -j6 | cmp - shared
    [[ $(wc -l <apart/joblog) == 7 ]]
}

SEARCH=(-v 'core-count=1,2,3,4,6,8' -v 'crossbar-size=16,32,64,128' -v 'adc_count=1,4,16' -v 'crossbar-count=4,16,64'
    --where 'area_mm2<6' --best latency_us "$MODEL")

# replay ARGUMENT...: a search whose points take their rows from full/, as pimgrid(1) lets any scheduler do.
replay() {
    rm -rf replayed && mkdir replayed && pimgrid prepare -o replayed "$@"
    while pimgrid next -o replayed "$@" >jobs.txt && [[ -s jobs.txt ]]; do
        awk 'NR == FNR { row[$1] = $0; next } { for (i = 1; i <= NF; i++) print row[$i] }' full/rows jobs.txt >>replayed/rows
    done
    pimgrid table -o replayed "$@"
}

best_latency() { awk -F'\t' '$(NF - 2) == 1 { print $6 }'; }

@test "a budget finds the best design in a sixth of the grid, and compiles none that is too large" {
    least=$(pimsweep -o full "${SEARCH[@]}" | best_latency)
    found=0
    for seed in 1 2 3 4 5; do
        replay "${SEARCH[@]}" --budget 36 --search-seed $seed >"table$seed"
        [[ $(wc -l <replayed/rows) == 36 ]]
        column area_mm2 <"table$seed" | awk '$1 >= 6 { exit 1 }'
        if near "$(best_latency <"table$seed")" "$least" 0.05; then ((++found)); fi
    done
    ((found >= 4))
    run ! cmp -s table1 table2
    # A budget that covers the grid runs every design that is small enough.
    replay "${SEARCH[@]}" --budget 1000 >all
    [[ $(column feasible <all | total) == "$(column feasible <full/results.tsv | total)" ]]
}

@test "a budget spends no point on a chip that has fewer cells than the weights need, and skips none that holds them" {
    grid=(--chip 0.1-default -v 'core-count=1,2,4' -v 'crossbar-count=2,8,32' -v 'crossbar-size=8,16' -v 'bits=4,8'
        --best latency_us "$MODEL")
    pimsweep -o full "${grid[@]}" >whole
    replay "${grid[@]}" --budget 1000 >searched
    diff <(grep -v spatmerge: whole) <(grep -v spatmerge: searched)
    weights=$(onnx2spat "$MODEL" | pimstat -t layers | column weights | total)
    too_small() { awk -F'\t' -v weights="$weights" 'NR > 1 && $2 * $3 * $4 * $4 * 8 / $5 < weights' "$1" | wc -l; }
    [[ $(too_small whole) -gt 10 && $(too_small searched) == 0 ]]
    # A chip that can rewrite its crossbars is never too small, unless it may not.
    tiny=(--core-count 1 --crossbar-size 16 -v 'crossbar-count=4,64' --best latency_us --budget 2 "$MODEL")
    [[ $(pimsweep -o phases "${tiny[@]}" | column crossbar-count | xargs) == '4 64' ]]
    [[ $(pimsweep -o resident --resident "${tiny[@]}" | column crossbar-count) == 64 ]]
}

@test "a search repeats, and resumes to the same end from any row" {
    search=(pimsweep "${SEARCH[@]}" --budget 13)
    "${search[@]}" -j1 >whole
    [[ $(wc -l <whole) == 14 ]]
    for kept in 3 9; do
        sed -i "$((kept + 1)),\$d" sweep/rows
        refuses "only $kept of 13 points" pimgrid table "${search[@]:1}"
        "${search[@]}" -j3 | cmp - whole
        [[ $(wc -l <sweep/rows) == 13 ]]
    done
}

@test "a search runs its batches on another machine" {
    start_sshd
    search=(pimsweep "${SEARCH[@]}" --budget 4)
    "${search[@]}" -o here >local.tsv
    "${search[@]}" -o there -S "2/ssh -F $PWD/ssh_config node" | cmp - local.tsv
    [[ $(column Host <there/joblog | grep -c node) == 4 && ! $(ls -A node) ]]
}
