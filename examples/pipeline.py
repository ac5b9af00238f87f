"""FARM as a step of a scikit-learn pipeline. Run it whole, or by cells as a notebook."""

# %% The wine table, with gaps in it and 150 columns of noise beside its 13 real ones.
import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
from sklearn.datasets import load_wine
from sklearn.impute import SimpleImputer
from sklearn.model_selection import GridSearchCV, train_test_split
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from farmetric import FARM, plots

rng = np.random.default_rng(0)
X, y = load_wine(return_X_y=True, as_frame=True)
X = X.join(pd.DataFrame(rng.normal(size=(len(X), 150))).add_prefix("noise_"))
X = X.mask(rng.random(X.shape) < 0.02)
X_train, X_test, y_train, y_test = train_test_split(X, y, test_size=0.4, stratify=y, random_state=0)

# %% FARM takes the scaler's place, and is tuned like any other step.
plain = make_pipeline(SimpleImputer(), StandardScaler(), KNeighborsClassifier())
learned = make_pipeline(SimpleImputer(), FARM(random_state=0), KNeighborsClassifier())
learned.set_output(transform="pandas")  # so that FARM sees the columns' names
search = GridSearchCV(learned, {"farm__weight_alpha": [0.001, 0.003, 0.01]}, cv=3)

accuracy = {
    name: model.fit(X_train, y_train).score(X_test, y_test)
    for name, model in {"plain k-NN": plain, "FARM": search}.items()
}
for name, value in accuracy.items():
    print(f"{name}: {value:.1%} of the held-out rows right")

# %% The fitted step says which columns it kept.
imputer, farm, _ = search.best_estimator_
kept = farm.feature_names_in_[farm.get_support()]
print(f"{search.best_params_} keeps {len(kept)} of {X.shape[1]} columns:", ", ".join(kept))

# %% Their importances, and the held-out rows in the learned space.
figure, (left, right) = plt.subplots(1, 2, figsize=(11, 4.5), layout="constrained")
plots.plot_importances(farm, ax=left)
plots.plot_embedding(farm, imputer.transform(X_test), y_test, ax=right)
figure.savefig("pipeline.png")
print("Wrote pipeline.png.")
