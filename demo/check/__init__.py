"""What `make demo-page-check` runs in the lab: the page in Chromium, and its engine's answers."""
