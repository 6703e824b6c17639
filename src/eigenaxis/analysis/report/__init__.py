"""What charts and pages show, computed here so that the views hold no statistics."""
