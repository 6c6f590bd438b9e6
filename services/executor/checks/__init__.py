"""The rules that a reply must pass before it leaves. `faults.py` puts them together."""
