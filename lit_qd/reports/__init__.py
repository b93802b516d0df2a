"""Pictures, pages, videos and exports. They read run folders, and never train."""
