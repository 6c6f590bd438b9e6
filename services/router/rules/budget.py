"""The model calls that a turn may still make."""


class Budget:
    def __init__(self, calls: int, whole: "Budget | None" = None) -> None:
        self.left = calls
        self.fell_short = False
        """Whether some work under it failed for want of a call."""
        self._whole = whole

    def part(self, calls: int) -> "Budget":
        """A budget of at most `calls`, whose spending also comes out of this one."""
        return Budget(min(calls, self.left), self)

    def spend(self) -> None:
        self.left -= 1
        if self._whole:
            self._whole.spend()

    def fall_short(self) -> None:
        self.fell_short = True
        if self._whole:
            self._whole.fall_short()
