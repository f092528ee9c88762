"""The engine, images, kind, the CPU budget and clean-up."""
