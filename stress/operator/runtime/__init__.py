"""What any controller needs. Nothing here knows what is being reconciled."""
