"""Write the bundled shop: an invented bakery's orders from cafés, with a weekly rhythm and a few planted changes.

python examples/invent_shop.py > onsep/reading/example-shop.csv
"""

import csv
import random
import sys
from collections.abc import Iterator
from datetime import date, timedelta

# Each with its orders on a usual day.
CUSTOMERS = {"Harbour Cafe": 5, "Station Kiosk": 4, "Park Hotel": 3, "Corner Deli": 2.5, "Old Mill": 2, "Boathouse": 1}
# Each with its share of the orders, and its price.
PRODUCTS = {"Bread": (0.4, 18), "Rolls": (0.3, 12), "Cake": (0.18, 34), "Pies": (0.12, 26)}
WEEKDAYS = (0.9, 0.8, 0.8, 1, 1.5, 1.9, 0)  # from Monday; it is closed on Sundays
START, DAYS = date(2030, 1, 7), 26 * 7


def planted(customer: str, product: str, days_left: int) -> float:
    """One customer has left, another is growing, and a third had a run on cake in the last week."""
    if customer == "Old Mill" and days_left <= 21:
        return 0
    if customer == "Boathouse":
        return 1 + 5 * max(0, 1 - days_left / 49)
    return 7 if (customer, product) == ("Park Hotel", "Cake") and days_left <= 7 else 1


def invent() -> Iterator[tuple[date, str, str, str]]:
    rng = random.Random(0)
    for day in range(DAYS):
        for customer, orders in CUSTOMERS.items():
            for product, (share, price) in PRODUCTS.items():
                rate = orders * share * WEEKDAYS[day % 7] * planted(customer, product, DAYS - day)
                waited = rng.expovariate(1)
                while waited < rate:
                    yield START + timedelta(day), customer, product, f"{price * rng.randint(1, 4):.2f}"
                    waited += rng.expovariate(1)


if __name__ == "__main__":
    writer = csv.writer(sys.stdout, lineterminator="\n")
    writer.writerow(["date", "customer", "product", "amount"])
    writer.writerows(invent())
