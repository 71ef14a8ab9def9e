#!/bin/bash
# Seeds: small random graphs at every stage, without their data. Some overlap their rounds, and some
# rewrite crossbars.
set -eo pipefail
for seed in $(seq 60); do
    options=() nodes=()
    ((seed <= 40)) || options=(--indices --state) nodes=(1)
    random_graph "${options[@]}" "$seed" "${nodes[@]}" | pimcat | pimcat --pack >"$seed.spat"
    chip=(--crossbar-count 999)
    ((seed % 3)) || chip=(--crossbar-size 8 --crossbar-count 2 --matmuls crossbar)
    goals=(latency throughput)
    spatmerge --core-count 2 --goal "${goals[seed % 2]}" "${chip[@]}" "$seed.spat" >"$seed.sched"
    spat2pim "$seed.sched" >"$seed.pim0"
    pimbuf "$seed.pim0" >"$seed.pim1"
    pimcoalesce "$seed.pim1" >"$seed.pim2"
done
find . -type f -size +16k -delete
