"""A user's own claims: reading them, checking them on one SCM, and proving them for every SCM of a graph."""
