"""An application with a database, a native dependency and a secret."""
