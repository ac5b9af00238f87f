"""Write two tables of made-up customers, as untidy as an office leaves them.

Customers leave when they pay much, call support often, or can cancel by the month. The other
columns are noise.
"""

import numpy as np
import pandas as pd

rng = np.random.default_rng(0)
n = 300
fee, calls = rng.uniform(20, 120, n).round(2), rng.poisson(2, n)
contract = rng.choice(["monthly", "yearly"], n)
risk = (fee - 70) / 25 + (calls - 2) / 1.5 + np.where(contract == "monthly", 1, -1)
table = pd.DataFrame(
    {
        "Customer no.": [f"{number:04}" for number in range(1, n + 1)],
        "Monthly fee": fee,
        "Support calls": calls.astype(object),
        "Contract": contract,
        "City": rng.choice(["Köln", "Zürich", "Malmö"], n),
        "Age": rng.integers(18, 80, n).astype(object),
        "Joined": pd.Timestamp("2020-01-01") + pd.to_timedelta(rng.integers(0, 1500, n), "D"),
        " Left ": np.where(risk + rng.normal(0, 0.3, n) > 0, "yes", "no"),
    }
)
known, new = table[:250].copy(), table[250:].drop(columns=" Left ")

# A workbook with a title, gaps, a stray word, rows with no label and a total.
known.loc[::17, "Age"] = "n/a"
known.loc[40, "Support calls"] = "ask Sales"
known.loc[[5, 99], " Left "] = None
known.loc[250, ["Customer no.", "Monthly fee"]] = "Total", known["Monthly fee"].sum()
with pd.ExcelWriter("customers.xlsx", engine="xlsxwriter") as workbook:
    known.to_excel(workbook, sheet_name="Customers", startrow=2, index=False)
    workbook.sheets["Customers"].write(0, 0, "Customer review")

# A European export, with the columns in another order, a currency and a new kind of contract.
new["Monthly fee"] = [f"{amount:.2f} €".replace(".", ",") for amount in new["Monthly fee"]]
new.loc[299, "Contract"] = "trial"
new.iloc[:, ::-1].to_csv(
    "new-customers.csv", sep=";", date_format="%d.%m.%Y", encoding="cp1252", index=False
)
