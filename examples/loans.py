"""From a CSV of made-up loans to a monotone model, declines with reasons, and scores in SQL.

It writes to the current folder.
"""

import sqlite3
from contextlib import closing
from pathlib import Path

import numpy as np
import pandas as pd

import farmetric

rng, n = np.random.default_rng(0), 2300
made_up = pd.DataFrame(
    {
        "loan_id": [f"L-{number}" for number in range(10_001, 10_001 + n)],
        "income": rng.lognormal(10.7, 0.45, n).round(-2),
        "delinquencies": rng.poisson(0.8, n),
        "utilisation": rng.beta(2, 3, n).round(2),
        "years_employed": np.where(rng.random(n) < 0.08, np.nan, rng.integers(25, size=n)),
        "inquiries": rng.poisson(2, n),
        "purpose": rng.choice(["car", "home", "debts", "business"], n),
    }
)
risk = (
    0.8 * made_up["delinquencies"]
    + 4 * made_up["utilisation"]
    + 0.35 * made_up["inquiries"]
    - 1.6 * np.log(made_up["income"] / 45_000)
    - 0.08 * made_up["years_employed"].fillna(0)
    + made_up["purpose"].map({"car": 0, "home": -0.5, "debts": 0.7, "business": 1.1})
)
made_up["outcome"] = np.where(risk + rng.logistic(size=n) > 4.5, "default", "repaid")
made_up[:2000].to_csv("loans.csv", index=False)
made_up[2000:].drop(columns="outcome").to_csv("applicants.csv", index=False)

loans, applicants = farmetric.read_table("loans.csv"), farmetric.read_table("applicants.csv")
outcome = loans.pop("outcome")
full = farmetric.FARMClassifier(positive="default", random_state=0).fit(loans, outcome)

# A further delinquency may never lower the risk, nor more income raise it.
rules = {"delinquencies": 1, "utilisation": 1, "inquiries": 1, "income": -1, "years_employed": -1}
model = farmetric.compact(full, monotone=rules)
farmetric.export(model, "loans.farm")
print(f"The compact model matches the full one with an R² of {model.fidelity_['r2']:.3f}.")

wording = {
    "income": "Income is too low",
    "delinquencies": "Late payments on other accounts",
    "utilisation": "Too much of the available credit is in use",
    "years_employed": "Employment is short or unconfirmed",
    "inquiries": "Too many recent applications for credit",
    "purpose": "Purpose of the loan",
}
reasons = farmetric.explain(model, applicants).reasons(4, wording)
declines = reasons[reasons["probability"] >= 0.7]
declines.to_csv("declines.csv", index=False)
print(f"{len(declines)} of {len(applicants)} are declined. The first:")
print(declines.iloc[0].to_string())

farmetric.export(model, "score.sql", table="applicants")
with closing(sqlite3.connect(":memory:")) as database:
    applicants.to_sql("applicants", database)
    scores = pd.read_sql(Path("score.sql").read_text(encoding="utf-8"), database)
difference = (scores["probability_default"] - reasons["probability"]).abs().max()
print(f"The scores from SQLite differ from Python's by {difference:.0e} at most.")
