"""Nearest rows, exact and approximate, and the threads and compiled loops that find them."""
