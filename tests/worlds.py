"""Invented logs that several test files share."""

import random
from datetime import date, timedelta

from onsep import Events


def politics():
    """Steady pairs, and quarrels in which a threat leads to fighting. Names are in ICEWS's style."""
    rng, rows = random.Random(0), []
    actors = [f"{role} ({land})" for land in ("Avaria", "Brelia", "Cordia") for role in ("Army", "Police", "Union")]
    actors += ["Avaria", "Brelia"]
    steady = [(*rng.sample(actors, 2), rng.uniform(0.02, 0.5)) for _ in range(25)]
    for day in range(200):
        today = date(2030, 1, 1) + timedelta(day)
        for subject, object_, rate in steady:
            rows += [(subject, r, object_, today) for r in ("Consult", "Make a visit") if rng.random() < rate]
        subject, object_ = rng.sample(actors, 2)
        rows.append((subject, "Threaten", object_, today))
        if rng.random() < 0.7:
            rows.append((subject, "Use conventional military force", object_, today + timedelta(rng.randint(1, 3))))
    return Events.from_rows(rows).before("2030-07-20")
