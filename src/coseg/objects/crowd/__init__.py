"""Many small copies, found by their pixels."""
