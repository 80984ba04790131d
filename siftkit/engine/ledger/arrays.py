"""These are the ledger's array types. Its formulas take one value or an array of them alike."""

from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray

Floats: TypeAlias = NDArray[np.float64]
Ints: TypeAlias = NDArray[np.int64]
Flags: TypeAlias = NDArray[np.bool_]

Amounts: TypeAlias = Floats | float
Depths: TypeAlias = Ints | int
Requests: TypeAlias = Ints | int | slice
