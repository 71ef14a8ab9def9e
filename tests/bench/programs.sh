#!/bin/bash
# The emitted programs against PIMCOMP's. BASELINES is a TSV that starts with the columns model, chip,
# latency_ms, energy_mj and interval_ms; its models are in ZOO and its chips in CHIPS. With PIMSIM_NN, that
# simulator times the programs for latency.
# shellcheck source=pimsim.bash
source "$(dirname "$0")/pimsim.bash"
have ZOO CHIPS BASELINES || exit 0

# figure KEY [PIMSIM OPTION]...
figure() { pimsim --timing-only --json "${@:2}" "$scratch/out" | jq ".$1"; }

# Milliseconds and millijoules of one run.
one_run() {
    if [[ -x ${PIMSIM_NN:-} ]]; then
        "$PIMSIM_NN" "$scratch/out" "$scratch/out/chip.json" | awk '/- latency:/ { print $3 } /- average energy:/ { print $4 / 1e9 }'
    else
        figure 'latency_ns / 1e6, .energy_pj / 1e9'
    fi
}

build() { pimcc --no-data --chip "$CHIPS/$chip.json" --sum-bits 8 --goal "$1" -o "$scratch/out" "$ZOO/$model/model.onnx"; }

tail -n +2 "$BASELINES" | while IFS=$'\t' read -r model chip latency energy interval _; do
    build latency
    read -r ms mj < <(one_run | xargs)
    build throughput
    between=$(ratio "$(figure latency_ns --rounds 16) - $(figure latency_ns --rounds 8)" 8e6)
    build energy
    echo "$model $chip $ms $latency $mj $energy $between $interval $(figure 'energy_pj / 1e9') $energy"
done | awk 'BEGIN { print "model      chip        latency_ms     energy_mj      interval_ms    least_energy_mj (each: ours, ratio)" }
    { printf "%-10s %-10s", $1, $2
      for (i = 3; i < NF; i += 2) { printf " %7.3g %5.1fx", $i, $(i + 1) / $i; logs[i] += log($(i + 1) / $i) }
      print "" }
    END { printf "%-21s", "geometric mean"; for (i = 3; i < 10; i += 2) printf " %13.2fx", exp(logs[i] / NR); print "" }'
