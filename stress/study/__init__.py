"""The QoS study: design -> plan -> trials -> readings -> answers -> report."""
