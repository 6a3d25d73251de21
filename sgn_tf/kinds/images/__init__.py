"""Images, as files or as bytes."""
