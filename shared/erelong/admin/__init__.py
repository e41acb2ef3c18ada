"""What an operator sees and does, as plain JSON data, shared by the CLI, dashboard and HTTP API.

Nothing here needs the application's job code. Times are RFC 3339 text in UTC.
"""
