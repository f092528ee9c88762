"""Whether members came and went safely. Only a stall that hid the order excuses these."""
