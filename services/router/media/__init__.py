"""Files that come with messages: where their bytes are, and how they are heard and seen."""
