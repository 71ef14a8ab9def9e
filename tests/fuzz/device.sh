#!/bin/bash
# Seeds: the built-in devices, and the ranges of the fuzzer's program.
set -euo pipefail
for device in quantized rram pcm; do pimsim --device $device --print-device | jq -c . >$device.json; done
pimsim --device rram --device-set adc=lumped --device-set cells=offset --device-set stuck_on=0.1 \
    --device-set wire_resistance=1 --print-device | jq -c . >lumped.json
jq -nc '{converters: [{layer: 0, matrix: 0, input: [0, 1], output: [-2, 2], partial: [-1, 1]}],
    results: [{layer: 0, operation: "vvadd", values: [-1, 3]}]}' >ranges.json
