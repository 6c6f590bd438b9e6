"""The RPCs, which join the rules to the storage."""
