"""Results as people read them: summaries, charts and pages, in English and Korean."""
