"""Comparables value a subject as an appraiser does, by the sales comparison approach.

The *subject* is the row to value, and its *comparables* are its nearest stored rows. The target of
each is *adjusted* for every column in which it differs from the subject, and the weighted mean of
the results is the *indicated value*.

Read `valuation` first. It takes the size of each adjustment from `adjustments`. `grid` lays one
subject's valuation out as the table that the terminal, the workbook and the explorer all show.
"""
