"""A program for release 0.2.0, on which it runs too. Never change it to suit a later release.

It takes the folder of that release's model files, and writes to the current folder.
"""

import shutil
import sys
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.datasets import load_diabetes, load_digits

import farmetric
from farmetric.apps.cli import main


def run(line):
    assert main(line.split()) == 0, line


X, y = load_diabetes(return_X_y=True, as_frame=True, scaled=False)
X = X[["bmi", "bp", "s5", "age"]].rename_axis("patient")
model = farmetric.FARMRegressor(random_state=0, column_kinds={"age": "number"})
model.fit(X[:300], y[:300], sample_weight=np.ones(300), carry=["age"])
lower, upper = model.predict_interval(X[300:], coverage=0.9).T
assert ((lower <= y[300:]) & (y[300:] <= upper)).mean() > 0.8
assert model.novelty(X[300:301].assign(bmi=90.0))[0] > 0.99
why = farmetric.explain(model, X[300:302])
assert np.allclose(why.baseline + why.contributions.sum(axis=1), model.predict(X[300:302]))
assert (farmetric.similar(model, X[300:301], where="age > 60")["age"] > 60).all()
assert len(model.add_rows(X[300:305], y[300:305]).row_ids_) == 305
assert {"kind", "kept", "importance", "uncertainty", "direction"} <= set(model.columns_)
farmetric.write_report(model, farmetric.evaluate(model, X[305:], y[305:]), "report.html")

X[:300].assign(worse=np.where(y[:300] > 200, "yes", "no")).to_csv("past.csv")
X[300:].to_csv("current.csv")
run("fit past.csv --target worse --id patient --positive yes --class-weight balanced -o m.farm")
run("predict m.farm current.csv --top 5 --carry age --novelty -o top.csv")
top = pd.read_csv("top.csv")
assert top["probability_yes"].is_monotonic_decreasing
assert y[top["patient"]].mean() > 200
run("explain m.farm current.csv --row 301 -o why.xlsx")
run("similar m.farm --query bmi=30")
run("select past.csv --target worse --max-features 2 -o reduced.csv --columns ranking.csv")
assert "bmi" in pd.read_csv("reduced.csv")

vectors, digits = load_digits(return_X_y=True)
np.save("vectors.npy", vectors[:200])
np.save("labels.npy", digits[:200])
run("fit vectors.npy --adapter --target labels.npy --n-components 16 -o search.farm")
run("transform search.farm vectors.npy -o adapted.npy")
assert np.allclose(np.load("adapted.npy"), farmetric.load("search.farm").transform(vectors[:200]))

new = pd.DataFrame({"size": [0.9], "side": "é", "grade": "mid", "when": "2021-12-01", "flag": True})
new.assign(id="new", answer="yes").to_csv("new.csv", index=False)
shutil.copy(Path(sys.argv[1], "classifier.farm"), "old.farm")
run("add old.farm new.csv")
assert farmetric.similar(farmetric.load("old.farm"), new)["id"].iloc[0] == "new"
assert farmetric.load(Path(sys.argv[1], "regressor.farm")).predict(new)[0] > 2
