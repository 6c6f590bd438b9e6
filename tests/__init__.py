"""The tests, the chaos run and the benchmark."""
