"""Finding bad answers, mending them, and trying the mend."""

from ..areas import Area
from . import flags, knowledge, replay

AREA = Area("improve", [*flags.ROUTES, *knowledge.ROUTES, *replay.ROUTES], under="editor")
