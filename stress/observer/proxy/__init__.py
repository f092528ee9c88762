"""The API proxy: it stands between the operator and the API server."""
