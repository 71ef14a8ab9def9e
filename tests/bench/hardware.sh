#!/bin/bash
# Latency in microseconds as one resource of a chip grows by each of FACTORS, for MODELS in ZOO on the chips
# named in CHIP_NAMES, in CHIPS. A step that is over 2% slower than the best before it is starred.
# shellcheck source=pimsim.bash
source "$(dirname "$0")/pimsim.bash"
have ZOO CHIPS || exit 0

for chip in ${CHIP_NAMES:-pimcomp pimsim-nn}; do
    for model in ${MODELS:-resnet18 googlenet squeezenet alexnet}; do
        onnx2spat --no-data "$ZOO/$model/model.onnx" >"$scratch/model.spat"
        for key in ${KEYS:-core_cnt xbar_array_count rob_size memory_size}; do
            spatmerge --chip "$CHIPS/$chip.json" --print-chip >"$scratch/first.json"
            printf '%-10s %-12s %-17s' "$chip" "$model" "$key"
            for factor in ${FACTORS:-1 1.5 2 3 4 8}; do
                if [[ $key == memory_size ]]; then
                    # From 32 KiB, by the factor's square. It goes in the file, since --set would slow it down too.
                    cp "$CHIPS"/network*.json "$scratch"
                    jq ".chip_config.core_config.local_memory_config.memory_size = 32768 * $factor * $factor" \
                        "$CHIPS/$chip.json" >"$scratch/chip.json"
                    options=(--chip "$scratch/chip.json")
                else
                    options=(--chip "$CHIPS/$chip.json"
                        --set "$key=$(jq "first(.. | .$key? | values) * $factor | floor" "$scratch/first.json")")
                fi
                pimcc "${options[@]}" "$scratch/model.spat" | pimsim --timing-only --json | jq '.latency_ns / 1000'
            done | awk '{ printf "%9.0f%s", $1, (NR > 1 && $1 > 1.02 * best ? "*" : " "); if (NR == 1 || $1 < best) best = $1 }
                END { print "" }'
        done
    done
done
