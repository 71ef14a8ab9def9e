#!/bin/bash
# CPU seconds and peak MiB of each stage and of the whole pipe: on the example, on networks in ZOO for
# CHIPS/pimcomp.json, and on large models at a tenth of their size and at all of it. CASES picks some of the
# latter. PIMCOMP is that compiler's program, in a build folder beside its models, to time on ResNet-18.
# OTHER_BIN is a folder of another version's tools, to time in turn with these at default settings.
here=$(realpath "$(dirname "$0")")
# shellcheck source=pimsim.bash
source "$here/pimsim.bash"
# shellcheck source=large-models.bash
source "$here/large-models.bash"

STAGES=(onnx2spat spatmerge spat2pim pimbuf pimcoalesce pimemit)

# The pipe, with each stage's peak memory appended to a file of its name.
staged() {
    stage() { /usr/bin/time -f %M -o "$scratch/$1.peak" "$@"; }
    stage onnx2spat "$1" | stage spatmerge "${@:2}" | stage spat2pim | stage pimbuf | stage pimcoalesce | stage pimemit -o "$scratch/out"
}
export -f staged
export scratch

# row LABEL MODEL [SPATMERGE OPTION]...
row() {
    local cpu name
    measure "${RUNS:-3}" bash -o pipefail -c 'staged "$@"' staged "${@:2}"
    printf '%-14s %7.3f' "$1" "$cpu"
    for name in "${STAGES[@]}"; do
        printf ' %11d' $(($(<"$scratch/$name.peak") / 1024))
    done
    printf ' %12s\n' "$(pimsim --timing-only --json "$scratch/out" | jq .instructions)"
}

printf '%-14s %7s' model cpu_s && printf ' %11s' "${STAGES[@]}" && echo ' instructions'
row digits "$here/../../pipelines/digits/model.onnx"
if have ZOO CHIPS; then
    for model in ${MODELS:-resnet18 resnet50 googlenet squeezenet vgg16 yolo11n vit_tiny}; do
        row "$model" "$ZOO/$model/model.onnx" --chip "$CHIPS/pimcomp.json"
    done
    row cores:4096 "$ZOO/resnet18/model.onnx" --core-count 4096
fi
if have ZOO OTHER_BIN; then
    printf '%-16s %7s %7s %7s\n' model cpu_s other_s ratio
    for model in resnet{18,34,50} alexnet vgg16 googlenet squeezenet mobilenet_v2 efficientnet_b0 vit_tiny yolo11n unet; do
        for ((turn = 0; turn < ${RUNS:-3}; turn++)); do
            for path in "$PATH" "$OTHER_BIN:$PATH"; do
                rm -rf "$scratch/out"
                PATH=$path measure 1 bash -o pipefail -c 'staged "$@"' staged "$ZOO/$model/model.onnx"
                printf '%s ' "$cpu"
            done
            echo
        done | awk -v model="$model" 'NR == 1 || $1 < own { own = $1 } NR == 1 || $2 < other { other = $2 }
            END { printf "%-16s %7.3f %7.3f %7.2f\n", model, own, other, other / own }'
    done | awk '{ print; sum += log($4) } END { printf "geometric mean %25.2f\n", exp(sum / NR) }'
fi
if have PIMCOMP; then
    (
        cd "$(dirname "$PIMCOMP")" || exit
        measure 1 "$PIMCOMP" -m=resnet18 -r=balance -p=element -o=NO -v=NO -i=NO -s=YES
        # shellcheck disable=SC2154 # set by measure
        echo "PIMCOMP on resnet18: $cpu s, $mib MiB"
    )
fi
cd "$scratch" || exit
for run in ${CASES-$(echo chain:{2000,20000} concat:{100,1000} lstm:{50,500} image:{324,1024} batch:{6,64} external:{3,33})}; do
    "make_${run%:*}" "${run#*:}"
    RUNS=1 row "$run" "${run%:*}/model.onnx"
done
