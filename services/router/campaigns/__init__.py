"""One template, sent once to each contact of an audience.

`rpcs.py` fixes the audience as rows of `recipients.py`. `job.py` puts a few of them in the outbox at a time, each in
the transaction that marks its row, and the outbox's reports move the row on.
"""
