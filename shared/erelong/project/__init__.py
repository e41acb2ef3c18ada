"""An application's `[tool.erelong]` settings, and the template that they make."""
