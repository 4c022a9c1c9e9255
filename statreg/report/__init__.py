"""Reports: a document of unformatted numbers, and a renderer for each format."""
