"""Wrong replies, held replies and unanswered questions, for whoever edits the team."""
