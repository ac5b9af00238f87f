"""Splink without labels, with blocking rules and comparisons written for each table of people."""

import pandas as pd

THRESHOLDS = (0.5, 0.9, 0.99)


def _rules(name):
    """Return the comparisons, and the blocking rules: to predict, for EM, and for the prior."""
    import splink.comparison_library as library

    def exact(column):
        return library.ExactMatch(column).configure(term_frequency_adjustments=True)

    def edits(column):
        return library.DamerauLevenshteinAtThresholds(column, [1, 2])

    names = [library.NameComparison("first_name"), library.NameComparison("surname")]
    if name == "fake_1000":
        comparisons = [*names, edits("dob"), exact("city"), library.EmailComparison("email")]
        blocks = ["first_name", "surname", "dob", "email"]
        return (
            comparisons,
            blocks,
            ["first_name surname", "dob"],
            ["first_name surname dob", "email"],
        )
    if name == "febrl3":
        comparisons = [library.NameComparison(column) for column in ("given_name", "surname")]
        comparisons += map(edits, ["date_of_birth", "soc_sec_id", "postcode", "address_1"])
        comparisons += [exact("street_number"), exact("suburb")]
        blocks = ["given_name", "surname", "date_of_birth", "soc_sec_id", "postcode"]
        return comparisons, blocks, ["date_of_birth", "postcode"], ["soc_sec_id"]
    comparisons = [*names, edits("dob"), library.PostcodeComparison("postcode_fake")]
    comparisons += [exact("birth_place"), exact("occupation")]
    blocks = ["first_name surname", "surname dob", "first_name dob", "postcode_fake"]
    blocks += ["dob birth_place", "surname birth_place", "surname occupation"]
    return comparisons, blocks, ["first_name surname", "dob"], ["first_name surname dob"]


def cluster(name: str, records: pd.DataFrame, seed: int, thresholds=THRESHOLDS) -> list:
    """Return each record's cluster, under each threshold."""
    from splink import DuckDBAPI, Linker, SettingsCreator, block_on

    comparisons, *blocks = _rules(name)
    predicting, training, certain = ([block_on(*rule.split()) for rule in each] for each in blocks)
    settings = SettingsCreator(
        link_type="dedupe_only",
        unique_id_column_name="id",
        comparisons=comparisons,
        blocking_rules_to_generate_predictions=predicting,
    )
    linker = Linker(DuckDBAPI().register(records), settings, log_level="ERROR")
    linker.training.estimate_probability_two_random_records_match(certain, recall=0.6)
    linker.training.estimate_u_using_random_sampling(max_pairs=2e6, seed=seed)
    for rule in training:
        linker.training.estimate_parameters_using_expectation_maximisation(rule)
    pairs = linker.inference.predict(threshold_match_probability=min(thresholds))
    results = []
    for threshold in thresholds:
        clusters = linker.clustering.cluster_pairwise_predictions_at_threshold(pairs, threshold)
        by_id = clusters.as_pandas_dataframe().set_index("id")["cluster_id"]
        results.append(by_id[records["id"]].to_numpy())
    return results
