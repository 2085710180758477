"""Sums up a launch's loads and stores for checked mode."""

from __future__ import annotations

import numpy as np

from npu_tools._triton import simulator

# Addresses less than a page apart are in one allocation.
_PAGE = 4096


def _runs(starts: np.ndarray, ends: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Joins each interval to the one before, where that ends as it starts."""
    breaks = np.flatnonzero(starts[1:] != ends[:-1])
    return starts[np.r_[0, breaks + 1]], ends[np.r_[breaks, -1]]


def _table(starts: np.ndarray, ends: np.ndarray, access: int) -> np.ndarray:
    """Ranges for sorted intervals. Those that repeat at a fixed stride, as a column's do, share a row."""
    if not len(starts):
        return np.zeros((0, 6), np.int64)
    starts, ends = _runs(starts, ends)
    sizes, strides = ends - starts, np.diff(starts)
    follows = (sizes[1:] == sizes[:-1]) & (strides - sizes[1:] < _PAGE)
    follows[1:] &= ~follows[:-1] | (strides[1:] == strides[:-1])
    firsts = np.flatnonzero(np.r_[True, ~follows])
    table = np.zeros((len(firsts), 6), np.int64)
    table[:, simulator.ADDRESS], table[:, simulator.SIZE] = starts[firsts], sizes[firsts]
    table[:, simulator.COUNT] = np.diff(firsts, append=len(starts))
    table[:, simulator.STRIDE], table[:, simulator.ACCESS] = np.r_[strides, 0][firsts], access
    return table


class Accesses:
    def __init__(self) -> None:
        self._log: list[tuple[np.ndarray, np.ndarray, bool]] = []

    def add(self, addresses: np.ndarray, itemsize: int, writes: bool) -> None:
        starts = np.ravel(addresses)
        self._log.append((*_runs(starts, starts + itemsize), writes))

    def table(self) -> np.ndarray:
        """What was written, and what was read before the launch had written it."""
        if not self._log:
            return np.zeros((0, 6), np.int64)
        starts, ends = (np.concatenate([entry[column] for entry in self._log]) for column in (0, 1))
        writes = np.repeat([entry[2] for entry in self._log], [len(entry[0]) for entry in self._log])
        # Cut at every edge, so that each piece is covered by a run wholly or not at all.
        edges = np.unique(np.r_[starts, ends])
        first, counts = np.searchsorted(edges, starts), np.searchsorted(edges, ends) - np.searchsorted(edges, starts)
        pieces = np.arange(counts.sum()) + np.repeat(first - (np.cumsum(counts) - counts), counts)
        is_write = np.repeat(writes, counts)
        touched, earliest = np.unique(pieces, return_index=True)
        read, written = touched[~is_write[earliest]], np.unique(pieces[is_write])
        return np.r_[
            _table(edges[read], edges[read + 1], simulator.READ),
            _table(edges[written], edges[written + 1], simulator.WRITE),
        ]
