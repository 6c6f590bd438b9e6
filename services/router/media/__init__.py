"""Files that come with messages: their storage, their transcription, and what models see of them."""
