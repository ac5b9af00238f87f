"""The sections of docs/benchmarks.md: a module and a template for each."""
