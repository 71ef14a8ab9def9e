#!/bin/bash
# Seeds: .pb tensors of several types, .npy and .npz files, and text.
set -euo pipefail
onnx_cases <<'END'
case tensors
output a [2,3]
output b:int64 [2] 1 -2
output c:float16 [] 0x3c00
output d:int4 [3] 0x21 0x0f
output e:float64 [1] 0.5
END
mv tensors/*.pb . && rm -r tensors
printf '\223NUMPY\1\0\70\0%-55s\n12345678' "{'descr':'>i2','fortran_order':True,'shape':(2,2)}" >small.npy
cp "$(dirname "$0")"/../data/tensors/*.npz .
printf 'label\r\n1.0e+00,0\n# none\n0,1\n' >labels.txt
