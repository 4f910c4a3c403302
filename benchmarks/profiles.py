"""Time `read_profile` on a year of minutes, written in several ways, and on a wide table.

python benchmarks/profiles.py
"""

import tempfile
import time
import timeit
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd

import gridgym


def main() -> None:
    local = pd.date_range("2021", "2022", freq="min", tz="Europe/Berlin", inclusive="left")
    kw = pd.Series(np.random.default_rng(0).uniform(0, 9, len(local)), name="kW")
    plain = kw.round(3).set_axis(pd.date_range("2021", periods=len(kw), freq="min"))
    wide = pd.DataFrame(np.random.default_rng(0).uniform(0, 9, (8760, 500)), plain.index[::60])
    german = {"sep": ";", "decimal": ",", "date_format": "%d.%m.%Y %H:%M"}
    forms = {
        "ISO stamps": plain.to_csv,
        "UTC offsets, 16 digits": kw.set_axis(local).to_csv,
        "German, with clock changes": partial(
            plain.set_axis(local.tz_localize(None)).to_csv, **german
        ),
        "A bare column": partial(plain.to_csv, index=False),
        "A year of hours in 500 columns": wide.round(3).add_prefix("load").to_csv,
    }
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "year.csv"
        for name, write in forms.items():
            write(path)
            read = partial(gridgym.read_profile, path, "*")
            runs_s = timeit.repeat(read, "gc.enable()", time.process_time, number=1, repeat=3)
            print(f"{name}: {min(runs_s):.2f} s of CPU")


if __name__ == "__main__":
    main()
