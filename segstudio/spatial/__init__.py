"""Making neighbouring pixels agree."""

from segstudio.spatial.potts import mean_field
from segstudio.spatial.regions import absorb_small_regions

__all__ = ["absorb_small_regions", "mean_field"]
