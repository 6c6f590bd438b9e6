"""Finding bad answers, mending them, and trying the mend."""

from ..areas import Area

AREA = Area("improve", [], under="editor")
