"""A counterfactual is a small set of changes that would give a row a wanted prediction.

Every new value is copied from a *donor*: a nearby stored row that has the wanted target. So the
values are real ones, and a result is also required to have no more novelty than ordinary rows.

Read `find` first, which chooses each row's donors and collects the results. `goals` reads what the
user wants and which columns may change, and `beam_search` searches the combinations of cells.
"""
