"""Every default and valid range, one pydantic model per component. Nothing here imports torch."""
