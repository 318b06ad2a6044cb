"""The local editor: a session that holds the group, and a server that shows it."""
