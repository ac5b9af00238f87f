"""Write a made-up catalogue, a supplier's list of some of the same products, and the true pairs."""

import numpy as np
import pandas as pd

rng = np.random.default_rng(0)
BRANDS = ["Norvik", "Altéa", "Brennholz", "Kestrel", "Lumo", "Tamarack", "Orsa", "Vantage"]
PRODUCTS = ["kettle", "toaster", "blender", "desk lamp", "fan heater", "espresso machine", "radio"]
COLOURS = ["black", "white", "red", "steel"]
ACCESSORIES = ["cover for", "spare cable for", "filter for"]


def mistyped(text):
    position = rng.integers(len(text))
    return text[:position] + text[position + 1 :]


catalogue = []
offers = []
true_pairs = []
for number in range(900):
    brand = rng.choice(BRANDS)
    product = rng.choice(PRODUCTS)
    colour = rng.choice(COLOURS)
    model = f"{brand[0]}{rng.choice(list('ABKTX'))}-{rng.integers(100, 1000)}"
    price = round(float(rng.lognormal(4.2, 0.5)), 2)
    sku = f"C{number:04}"
    offer = f"S{rng.integers(10**8):08}"
    # The catalogue has the first 700 products, and the supplier the last 700.
    if number < 700:
        catalogue.append((sku, f"{brand} {model} {product}", colour, f"${price}"))
    if number < 200:
        continue

    title = f"{mistyped(product)} {brand.upper()} {model.replace('-', '')} {colour}"
    if number % 5 == 0:
        # An accessory names its product, and is no match. Only labels can teach that.
        title = f"{rng.choice(ACCESSORIES)} {title}"
        price /= 8
    elif number < 700:
        true_pairs.append((sku, offer))
    offers.append((offer, title, round(price * rng.uniform(0.8, 1.1), 2)))

pd.DataFrame(catalogue, columns=["sku", "name", "colour", "price"]).to_csv(
    "catalogue.csv", index=False
)
pd.DataFrame(sorted(offers), columns=["offer", "title", "Price"]).to_csv(
    "supplier.csv", index=False
)
pd.DataFrame(true_pairs, columns=["left", "right"]).to_csv("true-pairs.csv", index=False)
