"""The conversations that need a person: who waits, who has them, and who paused the AI."""
