"""What a model is told, as plain code with no SQL or gRPC. Start at `run_request.py`."""
