"""Write the bundled example: invented events between invented countries, with three planted rules.

python examples/invent_events.py > onsep/reading/example.csv
"""

import csv
import random
import sys
from datetime import date, timedelta

STEMS = ["Avar", "Brel", "Cord", "Dunm", "Elv", "Farr", "Gald", "Hesp", "Isk", "Jorv", "Kelt", "Lum"]
COUNTRIES = [stem + ending for ending in ("ia", "ovia", "estan") for stem in STEMS]
# A cause, its effect one to three days later, and whether the two countries change places.
PLANTED = [
    ("Discuss by telephone", "Consult", False),
    ("Accuse", "Impose sanctions", False),
    ("Appeal for aid", "Provide aid", True),
]
NOISE = ["Praise", "Make statement"]
START, DAYS = date(2030, 1, 1), 120


def invent() -> list[tuple[int, str, str, str]]:
    rng = random.Random(0)
    weights = [1 / (rank + 2) for rank in range(len(COUNTRIES))]

    def pair() -> tuple[str, str]:
        (subject,) = rng.choices(COUNTRIES, weights)
        return subject, rng.choice([country for country in COUNTRIES if country != subject])

    events = {(DAYS - 2, "Avaria", "Discuss by telephone", "Keltovia")}  # for the default question
    for day in range(DAYS):
        for cause, effect, swapped in PLANTED:
            subject, object_ = pair()
            events.add((day, subject, cause, object_))
            if rng.random() < 0.85:
                first, second = (object_, subject) if swapped else (subject, object_)
                events.add((day + rng.randint(1, 3), first, effect, second))
        for relation in NOISE:
            subject, object_ = pair()
            events.add((day, subject, relation, object_))
    return sorted(event for event in events if event[0] < DAYS)


if __name__ == "__main__":
    writer = csv.writer(sys.stdout, lineterminator="\n")
    writer.writerow(["subject", "relation", "object", "date"])
    writer.writerows((*triple, START + timedelta(day)) for day, *triple in invent())
