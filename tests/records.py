"""Make up records of people, with duplicates that have typos, and score a linker on them."""

import numpy as np
import pandas as pd

SYLLABLES = [consonant + vowel for consonant in "bdfgklmnprstvz" for vowel in "aeiou"]


def originals(n_records, seed=0):
    rng = np.random.default_rng(seed)

    def words(n_distinct, n_syllables):
        pool = ["".join(rng.choice(SYLLABLES, n_syllables)).title() for _ in range(n_distinct)]
        return rng.choice(pool, n_records)

    days = pd.to_timedelta(rng.integers(20_000, size=n_records), "D")
    return pd.DataFrame(
        {
            "first": words(80, 3),
            "last": words(300, 4),
            "born": (pd.Timestamp("1950-01-01") + days).strftime("%Y-%m-%d"),
            "town": words(25, 3),
            "street": [f"{rng.integers(1, 200)} {name} Road" for name in words(200, 3)],
        },
        dtype=object,
    )


def corrupted(frame, seed=1, rate=0.15):
    """Drop a character from that share of the cells, and empty half as many."""
    rng = np.random.default_rng(seed)

    def corrupt(cell):
        draw = rng.random()
        position = rng.integers(len(cell))
        if draw < rate:
            return cell[:position] + cell[position + 1 :]
        return None if draw < 1.5 * rate else cell

    return frame.map(corrupt)


def two_tables(n_shared=150, n_own=50, rate=0.15):
    """Give tables whose indexes name the entities, so a match has equal ids."""
    people = originals(n_shared + 2 * n_own)
    right = corrupted(people[n_own:], rate=rate).sample(frac=1, random_state=0)
    return people[: n_shared + n_own], right


def one_table(n_entities=120, rate=0.15):
    """Give a table with one to four records of each entity, and each record's entity."""
    entities = np.repeat(np.arange(n_entities), 1 + np.arange(n_entities) % 4)
    entities = np.random.default_rng(0).permutation(entities)
    return corrupted(originals(n_entities).iloc[entities], rate=rate).reset_index(
        drop=True
    ), entities


def f1_of_matches(matches, n_shared=150):
    return 2 * (matches["left"] == matches["right"]).sum() / (len(matches) + n_shared)


def f1_of_entities(found, true):
    found, true = (np.triu(np.equal.outer(*[np.asarray(each)] * 2), 1) for each in (found, true))
    return 2 * (found & true).sum() / (found.sum() + true.sum())
