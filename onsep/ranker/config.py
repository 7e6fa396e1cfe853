"""What can be varied in the ranker without editing it."""

from attrs import frozen


@frozen(kw_only=True)
class Config:
    seed: int = 0
    without: tuple[str, ...] = ()  # groups of signals that the network is not shown
    all_until: int = 400_000  # every fact teaches until there are this many; later ones at this many / their count

    # The network's sizes.
    first_width: int = 128
    second_width: int = 64
    factors: int = 32  # the length of a token's vector

    # Learning rates.
    matrix_rate: float = 0.005
    bias_rate: float = 0.003
    early_bias_rate: float = 0.3  # added to it, divided by the number of updates
    vector_rate: float = 0.05
