"""Whether data was kept. Nothing excuses a failure of these."""
