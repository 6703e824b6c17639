"""Timings beside the peers. `make bench` runs them, and docs/benchmarks.md gives the method."""
