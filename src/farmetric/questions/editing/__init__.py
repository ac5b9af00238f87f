"""Rows are added to a fitted model, or removed from it, in two steps: plan, and then apply.

`plan` turns the user's request into an `Edit`, which holds the resulting `LabelledRows`. Planning
changes nothing, so a refused request leaves the model as it was. An edit is applied either by a
refit, in `farmetric.estimators.refit`, or by `store_only`, which changes the stored rows and keeps
what was learned.

Read `plan` first, and then `labelled_rows`. For an addition, `additions` reads the new rows in the
form of the stored ones, `arguments` reads their groups, times and checksums, and `existing` decides
which of them are stored already.
"""
