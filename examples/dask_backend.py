"""Dask's arrays as a backend.

difffuzz run --plugin examples/dask_backend.py --backend dask --all --seconds 300
"""

import difffuzz

# In two chunks along each axis, so that the code that combines chunks is tested too.
IN_CHUNKS = "xp.from_array({}, chunks=[max(-(-n // 2), 1) for n in np.shape({})])"

LIBRARIES = [
    difffuzz.define_array_api(
        "dask.array", from_numpy=IN_CHUNKS, to_numpy='np.asarray({}.compute(scheduler="sync"))'
    )
]
