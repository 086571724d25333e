"""What shifts in the inputs, taken out in closed form."""

from graphreg.removal.balance import Balance, BalancedRemoval
from graphreg.removal.blocks import Shifts
from graphreg.removal.removal import Removal, Removed

__all__ = ["Balance", "BalancedRemoval", "Removal", "Removed", "Shifts"]
