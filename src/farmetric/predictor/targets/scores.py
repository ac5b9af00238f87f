"""A scorer measures the predictions of one kind of target."""


class Scorer:
    """Each kind of target has a scorer, which `Target.scorer` returns."""
