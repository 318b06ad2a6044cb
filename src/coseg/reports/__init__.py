"""Pages, previews, posters and movies that show a result."""
