"""Rows that are sums or means of others, whatever they are called.

Small whole numbers add up by chance, so a match is weighed in bits: about −log₂ of its chance.
"""

import numpy as np

from eigenaxis.files.aggregates.rows import Mask, Positions, Rows, Summary
from eigenaxis.floats import Floats

_SOME_BITS, _MEAN_BITS, _AMPLE_BITS = 9, 16, 22


def subtotals(rows: Rows, max_pivots: int = 5) -> Mask:
    """Rows that are the sum of a run just above or below them: the lowest level of such sums."""
    found = np.zeros(len(rows), bool)
    runs = (_runs_above(rows, upside_down, max_pivots) for upside_down in (False, True))
    row, start, stop = np.concatenate(list(runs), axis=1)
    if not len(row):
        return found
    bits = _bits_of_sum(rows.values[row], rows.summary(start, stop), rows.unit)
    is_sure = bits >= _AMPLE_BITS + np.log2(len(rows))
    filled = np.r_[0, np.cumsum(rows.amounts.any(axis=1))]
    is_pair = filled[stop] - filled[start] < 3
    # In a sequence such as 1, 2, 3, 5, 8, each row is the sum of two.
    is_chained = is_pair & (np.isin(row - 1, row[is_sure]) | np.isin(row + 1, row[is_sure]))
    candidates = np.flatnonzero((bits >= _SOME_BITS) & ~is_chained)
    taken, chosen = np.zeros(len(rows), bool), []
    for at in candidates[np.argsort(-bits[candidates])]:
        if not (group := taken[min(row[at], start[at]) : max(row[at] + 1, stop[at])]).any():
            group[:] = True
            chosen.append(at)
    row, bits, is_sure, is_pair = row[chosen], bits[chosen], is_sure[chosen], is_pair[chosen]
    if len(chosen) > 1 and taken.mean() >= 0.75:
        found[row[is_sure | (2 * bits >= np.median(bits))]] = True  # The table is made of groups.
    else:
        found[row[is_sure & (~is_pair | (is_sure.sum() > 1))]] = True
    return found


def grand_total(rows: Rows, anywhere: bool) -> Mask:
    """The row, if any, that is the sum of all the others, or stands at an end and is their mean."""
    found, last = np.zeros(len(rows), bool), len(rows) - 1
    largest = np.abs(rows.amounts * (rows.positions >= 0)[:, None]).argmax(axis=0)
    for row in {0, last, *([np.bincount(largest).argmax(), *largest[:3]] if anywhere else ())}:
        if last < 2 or rows.positions[row] < 0 or not _may_be_aggregate(rows, row):
            continue
        others = rows.summary(np.array([0]), np.array([last]), np.delete(np.arange(last + 1), row))
        values, is_end = rows.values[[row]], row in (0, last)
        needed = _SOME_BITS + (0 if is_end else np.log2(len(rows))) if last > 2 else _AMPLE_BITS
        found[row] = _bits_of_sum(values, others, rows.unit)[0] >= needed or (
            is_end and _bits_of_mean(values, others, rows.unit)[0] >= _MEAN_BITS
        )
        if found[row]:
            break
    return found


def _may_be_aggregate(rows: Rows, row: int) -> bool:
    """Whether some cell is about half of its column's sum, or all are about their means."""
    values, total = rows.values[row], rows.amounts.sum(axis=0)
    is_half = np.abs(2 * values - total) <= 0.05 * np.abs(values)
    is_off = np.abs(values - total / rows.weights.sum(axis=0)) > rows.unit
    return bool((is_half & (values != 0)).any() or not is_off.any())


def _runs_above(
    rows: Rows, upside_down: bool, max_pivots: int
) -> tuple[Positions, Positions, Positions]:
    """Each row, with the start and stop of a run that adds up to it in some column."""
    step, n_rows = -1 if upside_down else 1, len(rows)
    sizes = np.where((rows.amounts >= 0).all(axis=0), rows.amounts.max(axis=0), 0)
    pairs = [np.empty(0, np.intp)]
    for pivot in np.argsort(-sizes)[: min(max_pivots, np.count_nonzero(sizes))]:
        column, unit = rows.amounts[::step, pivot], rows.unit[pivot]
        sums = np.r_[0, np.cumsum(column)]
        row = 2 + np.flatnonzero(column[2:] > np.maximum(column[1:-1], column[:-2]))
        row = row[rows.positions[::step][row] >= 0]
        wanted = sums[row] - column[row]
        above = np.minimum(np.searchsorted(sums, wanted), row)
        for start in (above, np.maximum(above - 1, 0)):
            allowed = _rounding(column[row], row - start, unit)
            fits = (np.abs(sums[start] - wanted) <= allowed) & (row - start > 1)
            pairs.append((row * n_rows + start)[fits])
    row, start = np.divmod(np.unique(np.concatenate(pairs)), n_rows)
    if upside_down:
        return (n_rows - 1 - row)[::-1], (n_rows - row)[::-1], (n_rows - start)[::-1]
    return row, start, row


def _rounding(total: Floats, n_parts: Floats | Positions, unit: Floats) -> Floats:
    """Rounded parts do not add up exactly."""
    error: Floats = np.clip(unit * 0.8 * np.sqrt(n_parts), 1e-6 * abs(total), 0.02 * abs(total))
    return error


def _bits_of_sum(values: Floats, members: Summary, unit: Floats) -> Floats:
    """For each row, 0 unless the columns that are no sums are like means or rates."""
    error = np.abs(values - members.total)
    sums = error <= np.maximum(_rounding(values, members.size, unit), 1e-3 * np.abs(values))
    sums &= (values != 0) & (values != members.most) & (values != members.least)
    # In a twofold dilution, each row is nearly the sum of all the weaker ones.
    sums &= np.abs(values - 2 * members.most) >= error - unit / 2
    present = np.isfinite(values) & (members.size > 0)
    strays = present & ~members.spans(values) & (error > 0.1 * np.abs(values))
    closeness = np.log2((members.deviation * np.sqrt(members.size) + unit) / (2 * error + unit))
    height = 2 * np.log2(np.abs(values) / np.maximum(members.most, -members.least))
    # Of many columns, a few match by chance.
    choice = np.log2(present.sum(axis=1) / sums.sum(axis=1))[:, None]
    bits = np.maximum(closeness, 0) + np.clip(height, 0, 4) - 2 * choice
    is_plausible = 4 * strays.sum(axis=1) <= sums.sum(axis=1)
    return _sum_over_distinct(values, np.where(sums & is_plausible[:, None], np.fmax(bits, 0), 0))


def _bits_of_mean(values: Floats, members: Summary, unit: Floats) -> Floats:
    """The middle of a sequence or of a designed experiment is a mean too, but also a midrange."""
    is_off = np.abs(values - members.mean) > 0.51 * unit
    tells = (np.abs(values - (members.least + members.most) / 2) > unit) & (values != 0)
    bits = np.where(tells, np.fmax(np.log2(members.deviation / unit), 0), 0)
    return _sum_over_distinct(values, bits * ~is_off.any(axis=1, keepdims=True))


def _sum_over_distinct(values: Floats, bits: Floats) -> Floats:
    """Two rows of 1s and a row of 2s are one coincidence, however many columns they have."""
    order = np.lexsort((-bits, values))
    values, bits = (np.take_along_axis(array, order, axis=1) for array in (values, bits))
    total: Floats = (bits * (np.diff(values, prepend=np.nan) != 0)).sum(axis=1)
    return total
