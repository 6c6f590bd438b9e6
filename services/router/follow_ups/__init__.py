"""The turns that no message starts: after a silence (`rules.py`), and at a set time (`schedule.py`).

`turn_steps.py` starts and plans them, and `proactive_turns.py` writes them. A dated one with no instruction is the
answer that a hand-back asks for.
"""
