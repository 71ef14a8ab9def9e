"""Writes the .npz files of this folder, as NumPy itself saves them. The tests do not run it."""

import zipfile
from unittest import mock

import numpy as np

x = np.array([[1, 2, 3, 4], [8, 7, 6, 5], [0, 9, 0, 0]], dtype=np.float32)
y = np.array([3, 0, 2])

np.savez("stored.npz", y_test=y, x_test=x)
np.savez_compressed("deflated.npz", labels=y, x=x.astype(np.float64))
np.savez("single.npz", x)
np.savez("pair.npz", b=x[1, :2], a=x[0, :2])
# Above this limit zipfile writes the 64-bit directory that an archive of over 4 GiB has.
with mock.patch.object(zipfile, "ZIP64_LIMIT", 16):
    np.savez_compressed("zip64.npz", labels=y, x=x)
with zipfile.ZipFile("checkpoint.zip", "w") as archive:
    archive.writestr("archive/data.pkl", "")
