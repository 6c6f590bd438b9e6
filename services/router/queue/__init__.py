"""The conversations that need a person: who waits, who has them, and who paused the AI.

Whatever needs a person calls `rules.join`: a turn's claim or release, a pause, or a delivery that failed.
"""
