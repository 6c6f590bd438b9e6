"""The summary of the messages that have left a conversation's history."""
