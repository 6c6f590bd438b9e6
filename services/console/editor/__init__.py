"""The team editor: forms over the draft, drawn from one table of fields."""
