"""Files and folders as tables, texts or nested lists."""
