"""A service's events: appended with what causes them, and read by a position that misses none.

Writers share no lock, so they commit in any order, and an event has no position at first. Once it is committed, a
numbering gives it one that is higher than any before. Only numberings wait for each other. So a long transaction
holds nobody back, and nothing rests on a session or on one server's transaction ids.

A position is also the time of its numbering, in microseconds. So a cursor from before a backup was restored is still
behind whatever happens afterwards.
"""
