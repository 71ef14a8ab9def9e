# Choosing each layer's widths.
load ../helpers/common
load ../helpers/stages
load ../helpers/toolbox

export PARALLEL_HOME=$BATS_FILE_TMPDIR
LABELLED=(-i "$DIGITS/images.npy" --labels "$DIGITS/labels.npy")

@test "the plan has mixed widths, keeps the floor and saves energy, and another floor runs no probe again" {
    choose() { pimwidths --core-count 4 --budget 8 "${LABELLED[@]}" "$@" "$MODEL"; }
    report() { pimcc --core-count 4 "$@" "$MODEL" | pimsim --json "${LABELLED[@]}"; }
    choose --where 'top1_pct>=99' >table 2>messages
    [[ $(wc -l <table) == 9 ]]
    grep 'the narrowest single width' messages
    jq -e '[.layers[] | [.weight_bits, .activation_bits]] | unique | length > 1' widths/plan.json
    { report --plan widths/plan.json && report; } |
        jq -se '.[0].accuracy.top1 >= 0.99 and .[0].energy_pj < 0.7 * .[1].energy_pj'
    least_db=$(sed -nE 's/.*needs snr_db>=([0-9.]+).*/\1/p' messages)
    paste <(column snr_db <table) <(column feasible <table) | awk -v least="$least_db" '!least || $2 && $1 < least { exit 1 }'
    cat widths/*/joblog >before
    choose --where 'top1_pct>=99' | cmp - table
    cat widths/*/joblog | cmp - before
    cp widths/probes/joblog before
    refuses 'the nearest has' choose --where 'top1_pct>100'
    [[ ! -e widths/plan.json ]]
    cmp widths/probes/joblog before
    choose --where 'top1_pct>=99' | cmp - table
}

@test "a small budget finds the plan that running the whole series does" {
    choose() { pimwidths --core-count 4 --where 'snr_db>25' "${LABELLED[@]}" "$@" "$MODEL" 2>>messages; }
    choose --budget 12 >few
    cp widths/plan.json found.json
    choose --budget 1000 >all
    (($(wc -l <all) > 20))
    cmp found.json widths/plan.json
    run ! grep 'a limit too' messages
}

@test "weights that the model states, and a conv on the vector unit, are neither probed nor narrowed" {
    model stated <<END
input x [1,1,8,8]
const q:int8 [16,1,3,3] $(seq -72 71 | xargs)
const scale [] 0.015625
const zero:int8 [] 0
const d [16,1,3,3]
const v [256,10]
w = DequantizeLinear q scale zero
stated: c = Conv x w
depthwise: e = Conv c d group=16
f = Flatten e
free: y = MatMul f v
output y
END
    chip=(--core-count 4 --set vector_width=256)
    [[ $(spatmerge "${chip[@]}" stated.spat | query 'map(select(.method == "vector_conv")) | length') == 1 ]]
    pimwidths "${chip[@]}" --least-bits 6 --budget 2 --where 'snr_db>-100' "${LABELLED[@]}" stated/model.onnx
    jq -se 'map(.layers[]) | (map(.name) | unique) == ["free", "stated"] and
        (map(select(.name == "stated")) | all(.weight_bits == 8) and any(.activation_bits < 8))' widths/plans/*.json
    # The widest plan, three operands and two single widths.
    [[ $(wc -l <widths/probes/rows) == 6 ]]
}

@test "mistakes are named, and a file of the user's is kept" {
    floor=(--where 'top1_pct>90' "${LABELLED[@]}" "$MODEL")
    misused 'give -i, --labels and a limit' pimwidths "${LABELLED[@]}" "$MODEL"
    misused 'must be less than' pimwidths --least-bits 8 "${floor[@]}"
    misused 'plan of its own' pimwidths --plan p.json "${floor[@]}"
    refuses 'is the device ideal' pimwidths -o ideal --device ideal "${floor[@]}"
    mkdir widths && echo mine >widths/plan.json
    refuses "is not a sweep's" pimwidths "${floor[@]}"
    [[ $(<widths/plan.json) == mine ]]
}
