#!/bin/bash
# Seeds: random graphs, without their data.
set -euo pipefail
for seed in $(seq 60); do
    random_graph "$seed" 2 | pimcat | jq -c 'select(.is != "data")' | pimcat --pack >"$seed.spat"
    random_graph --indices --state "$seed" 1 | pimcat | jq -c 'select(.is != "data")' | pimcat --pack >"$seed-state.spat"
done
