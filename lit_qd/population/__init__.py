"""Parts that any method with separate members can use: a schedule, restarts and a novelty memory."""
