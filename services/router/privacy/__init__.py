"""Export, erasure and retention of what is held on a contact."""
