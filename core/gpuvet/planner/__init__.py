"""One node's labels, report and next Job, as a pure function of what is known."""
