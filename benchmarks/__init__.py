"""The experiments behind docs/benchmarks.md; run one as ``python -m benchmarks.NAME``."""
