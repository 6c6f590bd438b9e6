"""The product's rules as plain code, with no SQL or gRPC. Start at `walk.py`."""
