"""Parts that any method with separate members can use: restarts, the shelf, and the comparing of members."""
