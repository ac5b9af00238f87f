"""The paper's method on 178 wines, whose 13 measurements are hidden among 17 columns of noise."""

import numpy as np
from matplotlib import pyplot
from sklearn.datasets import load_wine
from sklearn.model_selection import train_test_split
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import farmetric

X, y = load_wine(return_X_y=True, as_frame=True)
X = X.rename(columns={"od280/od315_of_diluted_wines": "od280/od315"})
X[[f"noise {i}" for i in range(17)]] = np.random.default_rng(0).normal(size=(178, 17))
y = "grape " + (y + 1).astype(str)
known, new, labels, truth = train_test_split(X, y, test_size=0.3, stratify=y, random_state=0)

model, errors = farmetric.FARM(random_state=0), {}
for name, step in ("Euclidean", StandardScaler()), ("FARM", model):
    vote = make_pipeline(step, KNeighborsClassifier(3)).fit(known, labels)
    errors[name] = 1 - vote.score(new, truth)
    print(f"3-NN error on {len(new)} new wines, {name}: {errors[name]:.1%}")
kept = list(X.columns[model.get_support()])
print("Kept:", ", ".join(kept))
print(farmetric.relations(model).head(3).round(2))

figure = pyplot.figure(figsize=(11.5, 5.6), layout="constrained")
left, right = figure.subfigures(1, 2, width_ratios=[1.9, 1], wspace=0.04)
farmetric.plots.plot_metric(model, max_columns=30, ax=left.subplots())
for ax in farmetric.plots.plot_embedding(model, new, truth, ax=right.subplots(2)):
    # These rows are known to be new, which the model cannot tell.
    ax.set_xlabel("Wines that it has not seen", fontsize="small")
figure.savefig("metric.png", dpi=100, bbox_inches="tight")
