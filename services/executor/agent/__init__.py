"""The rules of a run, with no SQL or gRPC. Start at `run.py`."""
