"""The work that every replica does: handing on what came in, and sending what goes out."""
