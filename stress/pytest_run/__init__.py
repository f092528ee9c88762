"""What the plugin loads once a run has scenarios: one controller, and a worker in each process."""
