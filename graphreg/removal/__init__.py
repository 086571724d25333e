"""What shifts in the inputs, taken out in closed form."""

from graphreg.removal.blocks import Shifts
from graphreg.removal.removal import Removal, Removed

__all__ = ["Removal", "Removed", "Shifts"]
