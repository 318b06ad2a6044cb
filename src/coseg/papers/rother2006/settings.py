"""The constants of the method "histogram". Those of the energy are the paper's (section 3.3)."""

from dataclasses import dataclass

from coseg.core import choices
from coseg.core.choices import check_choice
from coseg.core.errors import UsageError


@dataclass(frozen=True)
class HistogramSettings:
    features: choices.Features = "colour"
    solver: choices.Solver = "auto"
    divergence: choices.Divergence = "l1"
    background_penalty: float = 0.3
    """lambda_bg."""
    edge_floor: float = 1.0
    """lambda_1. With `edge_gain` also 0, there is no spatial term."""
    edge_gain: float = 50.0
    """lambda_2."""
    spread: float = 0.5
    """b. The histogram term has the weight 1 / (2 b)."""
    estimate_sizes: bool = True
    """If not, c1 = c2 = 1 as in the paper's experiments."""
    start_from_matches: bool = True
    """If not, or if feature matches find nothing, the start is the paper's greedy one."""
    pixels: int = 480_000
    """Every image is resized to this. With fewer, outlines cost more than small objects earn."""
    sample: int = 8

    def __post_init__(self) -> None:
        check_choice("features", self.features, choices.Features)
        check_choice("solver", self.solver, choices.Solver)
        check_choice("divergence", self.divergence, choices.Divergence)
        if not self.background_penalty >= 0:
            raise UsageError(
                f"The background penalty must be 0 or more; got {self.background_penalty}."
            )
