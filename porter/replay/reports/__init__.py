"""A replay as text, JSON, CSV, JUnit XML and a web page."""
