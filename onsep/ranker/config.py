"""What can be varied in the ranker without editing it."""

from attrs import field, frozen, validators


@frozen(kw_only=True)
class Config:
    seed: int = 0
    # Their forecasts are averaged, which is a little more accurate and steadier. Each adds about one fit's time.
    networks: int = field(default=1, validator=validators.ge(1))
    # Every fact is trained on until there are this many, and later ones at this many / their count.
    all_until: int = 400_000
    # How many of a query's candidates it learns from, with someone else and the answers among them.
    sample_rows: int = field(default=32, validator=validators.ge(4))
    batch: int = 128  # queries in an update, once the log is long

    # The network's sizes.
    first_width: int = 64
    second_width: int = 32
    factors: int = 32  # the length of a token's vector

    # Learning rates.
    matrix_rate: float = 0.013
    bias_rate: float = 0.004
    early_bias_rate: float = 0.15  # added to it, divided by the number of updates
    vector_rate: float = 0.11
    muon_rounds: int = 4
