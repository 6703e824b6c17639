"""Routes from a source to its leading axes. They see neither labels nor files."""
