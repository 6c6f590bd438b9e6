"""What is said of a workspace file: its faults, its review, and the text of its documents."""
