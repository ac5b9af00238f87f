"""Test the progress bar of a fit."""

from farmetric import FARMClassifier
from tests.estimators.samples import two_of


def test_a_table_is_fitted_with_the_progress_bar_turned_off(capsys):
    X, y = two_of(5, n_rows=80)
    assert FARMClassifier(cv=2, verbose=False, random_state=0).fit(X, y).score(X, y) > 0.8
    assert not capsys.readouterr().err
