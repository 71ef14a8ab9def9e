#!/bin/bash
# Seeds: small programs as JSON, in stock PIMCOMP's form and gzipped, and compiled streams.
set -euo pipefail
source "$(dirname "$0")/seed_programs.bash"

write() {
    jq -sc '{config: (.[0] | {core_cnt, array_group_map}), core0: .[1], core1: .[2]}' out/config.json out/core_*.json >"$1.json"
    jq -c 'del(.config.array_group_map) | .core0[].group = 2' "$1.json" | gzip >"$1.gz"
}
each_seed write
for seed in $(seq 12); do
    random_graph "$seed" 1 | spatmerge --core-count 3 | spat2pim | pimbuf | pimcoalesce | pimemit >"$seed.program"
    random_graph "$seed" 1 | spatmerge --core-count 1 --crossbar-size 8 --crossbar-count 1 --matmuls crossbar |
        spat2pim | pimbuf | pimcoalesce | pimemit >"rewritten-$seed.program"
done
find . -name '*.program' -size +16k -delete
