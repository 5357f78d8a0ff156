"""Whether a checkpoint can run natively on some hardware, judged without running it."""
