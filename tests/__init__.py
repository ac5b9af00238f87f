"""These are the tests. This file keeps an installed package named `tests` from hiding them."""
