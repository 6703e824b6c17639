"""Fits of rows that are already on a GPU, beside `torch.pca_lowrank`.

Run ``python -m benchmarks.gpu`` where there is one.
"""

import statistics

import numpy as np
import torch

import eigenaxis as ea
from benchmarks.page import milliseconds, table, times
from benchmarks.timing import seconds_for

JOBS = [
    (10_000_000, 50, 10, torch.float64),
    (4_000_000, 384, 64, torch.float32),
    (2_000_000, 1_536, 256, torch.float32),
    (50_000, 20_000, 30, torch.float32),
    (2_000, 500_000, 10, torch.float32),
]


def rows_on_gpu(rows, columns, dtype):
    """Variances of 1/j above noise, with a mean that is not 0."""
    factors, place = min(columns, 300), {"device": "cuda", "dtype": dtype}
    loadings = torch.linalg.qr(torch.randn(columns, factors, **place))[0].T
    loadings /= torch.arange(1, factors + 1, **place).sqrt()[:, None]
    noise = 0.5 / factors**0.5 / (1 + (columns / rows) ** 0.5)
    data = torch.randn(rows, columns, **place).mul_(noise).add_(5 / columns**0.5)
    return data.addmm_(torch.randn(rows, factors, **place), loadings)


def true_variances(data, count):
    centred = data.to(torch.float64, copy=True)
    centred -= centred.mean(0)
    products = centred.T @ centred if len(data) > data.shape[1] else centred @ centred.T
    return torch.linalg.eigvalsh(products).flip(0)[:count].cpu().numpy() / len(data)


def race(data, count):
    truth = true_variances(data, count)

    def peer():
        return (torch.pca_lowrank(data, count + 10)[1][:count] ** 2 / len(data)).cpu().numpy()

    cells, seconds = [], []
    for job in (lambda: ea.fit(data, count).variances, peer):
        error = np.abs(job() / truth - 1).max()
        seconds.append(statistics.median(seconds_for(job)[0] for _ in range(5)))
        cells += [milliseconds(seconds[-1]), f"{error:.0e}"]
    return [*cells, times(seconds[1] / seconds[0])]


def main():
    lines = []
    for rows, columns, count, dtype in JOBS:
        label = f"fit {rows:,} × {columns:,} {str(dtype).removeprefix('torch.')}, k={count}"
        lines.append([label, *race(rows_on_gpu(rows, columns, dtype), count)])
    header = ["workload", "ours, ms", "error", "`pca_lowrank`, ms", "its error", "lead"]
    print(f"{torch.cuda.get_device_name()}, PyTorch {torch.__version__}\n\n{table(header, lines)}")


if __name__ == "__main__":
    main()
