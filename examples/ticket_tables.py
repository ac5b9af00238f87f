"""Write a CSV of made-up, solved support tickets, and one of new tickets to route."""

import numpy as np
import pandas as pd

rng = np.random.default_rng(0)
TOPICS = {
    "billing": (
        ["I was charged twice for", "The invoice is wrong for", "Refund", "My card overpaid for"],
        ["my subscription", "last month's plan", "the yearly fee", "an upgrade that I cancelled"],
    ),
    "delivery": (
        ["I am still waiting for", "The courier lost", "I cannot track", "The postman damaged"],
        ["my parcel", "the package", "the box that you shipped", "the order from last week"],
    ),
    "account": (
        ["I cannot reset", "The app rejects", "Help me to change", "I have forgotten"],
        ["my password", "my login name", "the security code", "the email address on my profile"],
    ),
}  # fmt: skip
OPENINGS = ["", "Hello. ", "Hi there, ", "Urgent: ", "Good morning. ", "Second time of asking: "]
ENDINGS = [".", ", thanks.", ". Can you help?", "!", ". Please answer soon.", ", what now?"]

teams = rng.choice(list(TOPICS), 240)
texts = [
    f"{rng.choice(OPENINGS)}{rng.choice(TOPICS[team][0])} {rng.choice(TOPICS[team][1])}"
    f"{rng.choice(ENDINGS)}"
    for team in teams
]
solved = {
    "ticket": [f"T-{number}" for number in range(1001, 1241)],
    "opened": pd.Timestamp("2025-01-01") + pd.to_timedelta(rng.integers(365, size=240), "D"),
    "channel": rng.choice(["email", "chat"], 240),
    "text": texts,
    "team": teams,
}
pd.DataFrame(solved).to_csv("tickets.csv", index=False)

new = {
    "T-2001": "Hello. My card was charged twice for the yearly fee!",
    "T-2002": "The courier lost the box, thanks.",
    "T-2003": "Hi there, I have forgotten my login name.",
    "T-2004": "Do you have any jobs for a graphic designer in Lisbon?",
}
columns = {
    "ticket": list(new),
    "opened": "2026-01-05",
    "channel": "chat",
    "text": list(new.values()),
}
pd.DataFrame(columns).to_csv("new-tickets.csv", index=False)
