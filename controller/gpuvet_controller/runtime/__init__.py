"""The leader election, the work queue and its workers."""
