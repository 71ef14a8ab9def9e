#!/usr/bin/env python3
"""Fill in the expected values of a .cases file from onnxruntime.

    expect.py FILE.cases...

Only lines that read "output NAME ?" change. Needs onnx, onnxruntime, and onnx_cases on PATH.
"""

import re
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import onnx
import onnxruntime


def run(case):
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.log_severity_level = 3
    with tempfile.TemporaryDirectory() as scratch:
        subprocess.run(["onnx_cases"], input=case.replace(" ?\n", "\n"), text=True, cwd=scratch, check=True)
        [model] = Path(scratch).glob("*/model.onnx")
        tensors = [onnx.load_tensor(path) for path in model.parent.glob("input_*.pb")]
        session = onnxruntime.InferenceSession(model, options)
        values = session.run(None, {tensor.name: onnx.numpy_helper.to_array(tensor) for tensor in tensors})
        return {output.name: np.asarray(value, np.float64) for output, value in zip(session.get_outputs(), values)}


def filled(case):
    if " ?\n" not in case:
        return case
    values = run(case)

    def line(match):
        value = values[match[1]]
        return f"output {match[1]} [{','.join(map(str, value.shape))}] " + " ".join(f"{x:.6g}" for x in value.flat)

    return re.sub(r"(?m)^output (\S+) \?$", line, case)


for path in map(Path, sys.argv[1:]):
    path.write_text("".join(map(filled, re.split(r"(?m)^(?=case )", path.read_text()))))
