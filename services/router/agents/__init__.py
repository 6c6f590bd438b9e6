"""The walk down the agent tree, as plain code with no SQL or gRPC. Start at `walk.py`."""
