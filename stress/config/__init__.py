"""What a run was asked to do: options, settings and the files that users write."""
