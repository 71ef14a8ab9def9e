#!/bin/bash
# Seeds: the model of every test case.
set -euo pipefail
cat "$ROOT"/tests/data/onnx/*.cases | onnx_cases
for case in */; do
    mv "$case/model.onnx" "${case%/}.onnx"
    rm -r "$case"
done
