"""The CPU time to read a million rows, beside that of `pandas.read_csv` on the same file.

python benchmarks/reading_speed.py
"""

import tempfile
import time
import warnings
from pathlib import Path

import numpy as np
import pandas as pd

import sympzoo as sz

INSERTED = {"a comment": "\n# bumped the table", "a repeated header": "t,q,p"}
ROWS, REPEATS = 1_000_000, 5


def cases():
    """For each file: its table, how it is written, and the options of the two readers."""
    t = np.arange(ROWS) / 1000
    plain = pd.DataFrame({"t": t, "q": np.sin(t), "p": np.cos(t)})
    six, european = {"float_format": "%.6f"}, {"sep": ";", "decimal": ","}
    dates = pd.date_range("2024-03-01", periods=ROWS, freq="ms")
    runs = plain.assign(t=t[:1000].tolist() * 1000, run=np.arange(ROWS) // 1000)
    yield "all digits", plain, {}, {}, {}
    yield "six decimals", plain, six, {}, {}
    yield "semicolons, Windows", plain, six | european | {"lineterminator": "\r\n"}, {}, european
    yield "60 Hz, rounded", plain.assign(t=(t / 0.06).round(3)), six, {}, {}
    yield "1,000 runs", runs, six, {"trajectory": "run"}, {}
    yield "timestamps", plain.assign(t=dates), six, {}, {"parse_dates": ["t"]}
    yield "counts, tabs", (1000 * plain).round().astype(int), {"sep": "\t"}, {}, {"sep": "\t"}
    yield "a comment", plain, six, {}, {"comment": "#"}
    yield "a repeated header", plain, six, {}, {"low_memory": False}
    yield "empty cells", plain.assign(q=plain.q.mask(plain.index % 1000 == 500)), six, {}, {}


def seconds(read, path, options):
    start = time.process_time()
    read(path, **options)
    return time.process_time() - start


def compare(name, path, ours, theirs):
    times = [
        (seconds(sz.read_csv, path, ours), seconds(pd.read_csv, path, theirs))
        for _ in range(REPEATS)
    ]
    mine, peers = np.min(times, axis=0)
    print(f"| {name} | {mine:.3f} | {peers:.3f} | {mine / peers:.1f} |", flush=True)


if __name__ == "__main__":
    warnings.simplefilter("ignore", sz.ReadingWarning)
    print(f"| File | sympzoo, s | pandas {pd.__version__}, s | Ratio |\n|---|---|---|---|")
    with tempfile.TemporaryDirectory() as folder:
        for name, table, writing, ours, theirs in cases():
            table.to_csv(path := Path(folder) / "run.csv", index=False, **writing)
            if name in INSERTED:
                path.write_text(
                    path.read_text().replace("\n500.0", f"\n{INSERTED[name]}\n500.0", 1)
                )
            compare(name, path, ours, theirs)
