# Tables and figures for a paper.
load ../helpers/common
load ../helpers/toolbox

table() { printf '%s\n' "$@" | tr ' ' '\t'; }
texts() { xmllint --xpath '//*[local-name()="text"]/text()' "$1"; }

# The centre of each point of a chart, as X Y.
points() { sed -nE 's/.*class="point" d="M([0-9.]+) ([0-9.]+).*/\1 \2/p' "$1"; }

@test "names stay text in CSV, Markdown and LaTeX" {
    # shellcheck disable=SC2016 # a hostile name
    table 'model latency_us' '=1+1 -1.5' '007 -' 'a,"b" 2' '[x]|<b>_$%&#{\t}~^-- 3' '3-4 4' >in.tsv
    pimstat table -f tsv in.tsv | cmp - in.tsv
    pimstat table -f csv in.tsv | diff - <(cat <<'END'
"model","latency_us"
"'=1+1",-1.5
"'007",
"a,""b""",2
"[x]|<b>_$%&#{\t}~^--",3
"'3-4",4
END
    )
    pimstat table -f markdown in.tsv | sed -n '1,2p;6p' | diff - <(cat <<'END'
| Model | Latency (µs) |
|:--|--:|
| \[x\]\|\<b\>\_\$%\&#{\\t}\~^-- | 3 |
END
    )
    pimstat table -f latex in.tsv | sed -n '1p;3p;8p;$p' | diff - <(cat <<'END'
\begin{tabular}{lr}
Model & Latency (\textmu{}s) \\
{[}x]\textbar{}\textless{}b\textgreater{}\_\$\%\&\#\{\textbackslash{}t\}\textasciitilde{}\textasciicircum{}-{}- & 3 \\
\end{tabular}
END
    )
}

@test "names that look like dates stay text in CSV" {
    table model MAR1 Sep-2 1-Dec sept7 June2020 may marker1 decoder2 fc1 >in.tsv
    [[ $(pimstat table -f csv in.tsv | tr -d '"' | paste -sd' ') == \
        "model 'MAR1 'Sep-2 '1-Dec 'sept7 'June2020 may marker1 decoder2 fc1" ]]
}

@test "a table's columns can be picked, sorted by number and rounded" {
    table 'model cores energy_uj' '1.2345 9 0.012345' 'b 10000 12345.6' 'c 20 2' >in.tsv
    [[ $(pimstat table -t --digits 2 -s cores -c energy_uj,model,cores in.tsv | xargs) == \
        'energy_uj model cores 12346 b 10000 2.0 c 20 0.012 1.2345 9' ]]
    misused "no column 'area'" pimstat table -c area in.tsv
    refuses 'save the table with tabs' pimstat table <(tr '\t' , <in.tsv)
    refuses 'carriage return' pimstat table <(tr '\n' '\r' <in.tsv)
    misused clashes pimstat table -t -f csv in.tsv
    pimsweep --format csv "$MODEL" >sweep.csv
    pimstat table -f csv sweep/results.tsv | cmp - sweep.csv
}

@test "both breakdowns add up to the simulator's energy, area and latency" {
    compile_example --core-count 8
    pimsim --timing-only --json out >report
    for by in component layer; do
        near "$(pimstat -t --by $by energy out | column energy_uj | total)" "$(jq '.energy_pj / 1e6' report)" 1e-4
        near "$(pimstat -t --by $by area out | column area_mm2 | total)" "$(jq .area_mm2 report)" 1e-4
        near "$(pimstat -t --by $by time out | column time_us | total)" "$(jq '.latency_ns / 1e3' report)" 1e-4
    done
    near "$(pimstat energy out | awk '$1 == "adc" { print $2 }')" "$(jq '.components_pj.adc / 1e6' report)" 1e-4
    pimcc --chip isaac -o isaac.program "$MODEL"
    pimplot energy --by layer out/ isaac.program >bars.svg
    [[ $(texts bars.svg | grep -cxE 'out|isaac|conv2|Energy \(µJ\)') == 4 ]]
    misused 'named twice' pimplot area out out
    misused 'component or layer' pimplot area --by core out
}

@test "the time of overlapped rounds is a sample's latency, and not one round's" {
    compile_example --core-count 8 --goal throughput
    pimsim --timing-only --json out >report
    jq -e '.delay > 0' report
    latency=$(jq '.sample_latency_ns / 1e3' report)
    for by in component layer; do
        near "$(pimstat -t --by $by time out | column time_us | total)" "$latency" 1e-4
        near "$(pimstat -t --by $by time model.pim2 | column time_us | total)" "$latency" 0.3
    done
}

@test "the energy of a batch is a sample's, as in a sweep" {
    compile_example --core-count 8 --batch 4
    swept=$(pimsweep --core-count 8 --batch 4 "$MODEL" | column energy_uj)
    for by in component layer; do
        near "$(pimstat -t --by $by energy out | column energy_uj | total)" "$swept" 1e-4
        near "$(pimstat -t --by $by energy model.pim2 | column energy_uj | total)" "$swept" 0.3
    done
}

@test "a bar with an absent value has no total" {
    table 'chip latency_us' 'whole 7' 'failed -' 'partly 3' 'partly -' 'none 0' >in.tsv
    pimplot bars -x chip -y latency_us in.tsv >bars.svg
    [[ $(texts bars.svg | tail -8 | xargs) == 'whole 7 failed - partly - none 0' ]]
    pimplot bars -x chip -y latency_us --percent in.tsv >bars.svg
    run ! grep -i nan bars.svg
}

@test "bars are as long as their parts, and thin parts are drawn as one" {
    table 'chip part area_mm2' 'a x 10' 'a y 30' 'b x 10' 'b x 10' 'a p 0.1' 'a q 0.1' >in.tsv
    widths() { pimplot bars -x chip -y area_mm2 --by part "$@" in.tsv | tee bars.svg | sed -nE 's/.*width="([0-9.]+)".*<title>.*/\1/p' | xargs; }
    read -r ax ay _ bx < <(widths)
    near "$ay" "3 * $ax" 0.01
    near "$bx" "2 * $ax" 0.01
    texts bars.svg | grep -x '2 others'
    read -r ax _ _ bx < <(widths --percent)
    near "$bx" "4.02 * $ax" 0.01
    refuses 'no length for a bar' pimplot bars -x a -y b <(table 'a b' 'x -1')
    misused 'need -x' pimplot bars in.tsv
}

@test "a compact graph folds layers into the rows that fit, and loses neither a layer nor an edge" {
    onnx2spat "$MODEL" >model.spat
    pimplot graph --compact model.spat >graph.svg
    [[ $(texts graph.svg | grep -xE '[a-z]+[0-9]?' | xargs) == 'image conv1 relu1 conv2 pool relu2 dense scores' ]]
    [[ $(grep -c 'class="edge"' graph.svg) == 7 ]]
    pimplot graph --height 32 model.spat >graph.svg
    [[ $(texts graph.svg | grep -xE '[a-z]+[0-9]?( \+[0-9])?' | xargs) == 'image conv1 +1 conv2 +2 dense scores' ]]
    [[ $(grep -c 'class="edge"' graph.svg) == 4 ]]
}

@test "bars by layer draw every layer if they are too many to name, or name those that are picked" {
    compile_example
    pimcat model.spat | jq -c 'if .operator then .name += "b" else . end' | pimcat --pack | pimcc -o other
    pimplot energy --by layer out other >bars.svg
    texts bars.svg | grep -x 'first layer'
    [[ $(grep -c '<title>out: [^(]' bars.svg) == "$(pimstat -t --by layer energy out | column layer | grep -vc '^(')" ]]
    pimplot energy --by layer --percent --layer conv2 out >bars.svg
    [[ $(texts bars.svg | grep -cxE 'conv.|\(other layers\)|Share of energy \(%\)|[0-9.]+ µJ') == 4 ]]
}

@test "a chart has error bars, markers, units, and a logarithmic axis where it spans decades" {
    table 'latency_us top1_pct top1_sd_pct bits device' '1 80 10 8 rram' '10 90 0 4 rram' '100 100 0 4 pcm' >in.tsv
    pimplot chart -y top1_pct --by bits --marker device --title 'a <title>' in.tsv >chart.svg
    [[ $(texts chart.svg | head -7 | xargs) == 'a &lt;title&gt; Bits: 4 8 Device: rram pcm' ]]
    [[ $(texts chart.svg | grep -cxF -e 'Latency (µs)' -e 'Top-1 accuracy (%)') == 2 ]]
    [[ $(grep 'class="point"' chart.svg | sed -E 's/.* d="M[^m]*//; s/".*//' | sort -u | wc -l) == 2 ]]
    read -r x1 _ x10 y90 x100 _ < <(points chart.svg | sort -n | xargs)
    near "($x100 - $x10)" "($x10 - $x1)" 0.01
    [[ $(grep -c 'class="error"' chart.svg) == 1 ]]
    grep "class=\"error\".*V${y90}m" chart.svg
    pimplot chart -y top1_pct --linear-x --x-label Mine in.tsv >chart.svg
    read -r x1 _ x10 _ x100 _ < <(points chart.svg | sort -n | xargs)
    near "($x100 - $x10)" "10 * ($x10 - $x1)" 0.01
    texts chart.svg | grep -x Mine
    refuses 'only 6 markers' pimplot chart -x a -y a --marker a <(echo a && seq 7)
}

@test "every figure has the size that is asked for, whatever the number of cores" {
    compile_example --core-count 256 --crossbar-count 1 --crossbar-size 16
    table 'latency_us energy_uj' '1 2' >in.tsv
    while read -ra picture; do
        pimplot "${picture[@]}" --compact | grep '^<svg.* width="85mm"'
        pimplot "${picture[@]}" --width 120 --height 70 >figure.svg
        xmllint --noout figure.svg
        grep '^<svg.* width="120mm" height="70mm"' figure.svg
        misused '--height must be from' pimplot "${picture[@]}" --height 5
    done <<'END'
timeline out
floorplan out
graph model.sched
memory model.pim2
time out
chart in.tsv
END
    misused '--width must be from' pimplot chart --width 10 in.tsv
}
