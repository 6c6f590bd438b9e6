"""One message's way: `intake`, `claim`, `answer`, `commit`, `release`. `worker.py` takes a turn through them."""
