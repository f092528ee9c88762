"""Whether what the operator published was true. Excused as availability is."""
