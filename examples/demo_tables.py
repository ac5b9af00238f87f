"""Write scikit-learn's breast cancer table as two CSV files: one to learn from, one to predict."""

import sys
from pathlib import Path

from sklearn.datasets import load_breast_cancer
from sklearn.model_selection import train_test_split

folder = Path(sys.argv[1])
folder.mkdir(parents=True, exist_ok=True)

cancer = load_breast_cancer(as_frame=True)
table = cancer.data.assign(diagnosis=cancer.target_names[cancer.target])
table.insert(0, "sample", [f"S{number:03}" for number in table.index + 1])
known, new = train_test_split(table, test_size=0.3, stratify=cancer.target, random_state=0)
known.sort_index().to_csv(folder / "tumours.csv", index=False)
new.sort_index().to_csv(folder / "new-tumours.csv", index=False)
